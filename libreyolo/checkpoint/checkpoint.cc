#include "libreyolo/checkpoint/checkpoint.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/checkpoint/schema.h"
#include "libreyolo/checkpoint/task_names.h"

namespace libreyolo {
namespace {

bool IsRequired(const PyValue& key) {
  const auto* name = key.As<std::string>();
  return name != nullptr && absl::c_linear_search(kRequiredKeys, *name);
}

bool HasRectangle(const PyDict& keys) {
  return !keys["imgsz_h"].is_none() || !keys["imgsz_w"].is_none();
}

absl::StatusOr<ImageSize> InputSizeOf(const PyDict& keys) {
  const std::optional<int64_t> height = PositiveInt(keys[HasRectangle(keys) ? "imgsz_h" : "imgsz"]);
  const std::optional<int64_t> width = PositiveInt(keys[HasRectangle(keys) ? "imgsz_w" : "imgsz"]);
  if (!height || !width) {
    return absl::InvalidArgumentError(
        absl::StrCat("imgsz_h is ", keys["imgsz_h"].Repr(), " and imgsz_w is ",
                     keys["imgsz_w"].Repr(), ". Make both positive integers, or remove both."));
  }
  if (std::max(*height, *width) > kMaxInputSide) {
    return absl::ResourceExhaustedError(absl::StrCat("imgsz ", *height, "x", *width,
                                                     " is too large: the limit is ", kMaxInputSide,
                                                     " a side. Correct imgsz."));
  }
  return ImageSize{static_cast<int>(*height), static_cast<int>(*width)};
}

absl::StatusOr<PyValue> WrapKeys(const Checkpoint& checkpoint, bool keep_none) {
  PyDict names;
  for (const std::string& name : checkpoint.names) names.Append(names.size(), name);
  const TaskName* task = FindTask(checkpoint.task);
  const auto [height, width] = checkpoint.imgsz;
  PyDict keys = {{"model", ToPyDict(checkpoint.tensors)},
                 {"schema_version", kSchemaVersion},
                 {"libreyolo_version", checkpoint.libreyolo_version},
                 {"model_family", checkpoint.family},
                 {"size", checkpoint.size},
                 {"task", task ? task->name : checkpoint.task},
                 {"nc", checkpoint.names.size()},
                 {"names", std::move(names)},
                 {"imgsz", std::max(height, width)}};
  for (const auto& [key, extra] : checkpoint.extras) {
    if (IsRequired(key)) {
      return absl::InvalidArgumentError(
          absl::StrCat(key.Repr(), " is among the extras. Set its field of the Checkpoint."));
    }
    if (keep_none || !extra.is_none()) keys.Append(key, extra);
  }
  if (height != width || HasRectangle(keys)) {
    keys.Set("imgsz_h", height);
    keys.Set("imgsz_w", width);
  }
  const PyValue value = std::move(keys);
  LY_RETURN_IF_ERROR(CheckSchema(value));
  LY_RETURN_IF_ERROR(InputSizeOf(*value.As<PyDict>()).status());
  return value;
}

}  // namespace

absl::StatusOr<Checkpoint> ReadCheckpoint(const std::filesystem::path& path) {
  LY_ASSIGN_OR_RETURN(const TorchFile file, ReadTorchFile(path));
  return About(path.string(), Unwrap(file.value));
}

absl::Status WriteCheckpoint(const std::filesystem::path& path, const Checkpoint& checkpoint,
                             const WriteOptions& options) {
  LY_ASSIGN_OR_RETURN(const PyValue value,
                      About(path.string(), WrapKeys(checkpoint, /*keep_none=*/true)));
  return WriteTorchFile(path, value, options);
}

absl::StatusOr<Checkpoint> Unwrap(const PyValue& value) {
  LY_RETURN_IF_ERROR(CheckSchema(value));
  const PyDict& keys = *value.As<PyDict>();
  const PyDict& model = *keys["model"].As<PyDict>();
  Checkpoint checkpoint = {.tensors = TensorsOf(model),
                           .family = keys.GetString("model_family"),
                           .size = keys.GetString("size"),
                           .task = std::string(FindTask(keys["task"].Str())->name),
                           .libreyolo_version = keys.GetString("libreyolo_version")};
  LY_ASSIGN_OR_RETURN(checkpoint.names, ParseClassNames(keys["names"], *PositiveInt(keys["nc"])));
  LY_ASSIGN_OR_RETURN(checkpoint.imgsz, InputSizeOf(keys));
  for (const auto& [key, extra] : keys) {
    if (!IsRequired(key)) checkpoint.extras.Append(key, extra);
  }
  if (checkpoint.tensors.size() < model.size()) {
    Warn(absl::StrCat("The checkpoint's state dict has ", model.size() - checkpoint.tensors.size(),
                      " entries that are not tensors. They are left out."));
  }
  return checkpoint;
}

absl::StatusOr<PyValue> Wrap(const Checkpoint& checkpoint) {
  return WrapKeys(checkpoint, /*keep_none=*/false);
}

UncheckedParts UnwrapUnchecked(const PyDict& dictionary) {
  const auto* model = dictionary["model"].As<PyDict>();
  if (model == nullptr) return {TensorsOf(dictionary)};
  UncheckedParts parts = {TensorsOf(*model)};
  for (const auto& [key, value] : dictionary) {
    if (key.Str() != "model") parts.metadata.Append(key, value);
  }
  return parts;
}

}  // namespace libreyolo
