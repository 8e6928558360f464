#include "export/metadata.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/schema.h"
#include "libreyolo/checkpoint/task_names.h"

namespace libreyolo::exporting {
namespace {

constexpr int kMaxDepth = 8;

// Sorted, since an ordered object takes quadratic time to fill.
using Parsed = nlohmann::json;

PyValue ToPy(const Parsed& json, int depth = 0) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_null() || depth > kMaxDepth) return {};
  PySequence list;
  PyDict dictionary;
  for (const auto& [key, item] : json.items()) {
    json.is_array() ? list.items.push_back(ToPy(item, depth + 1))
                    : dictionary.Append(key, ToPy(item, depth + 1));
  }
  return json.is_array() ? PyValue(std::move(list)) : PyValue(std::move(dictionary));
}

Json ToJson(const PyValue& value) {
  if (const auto* whole = value.As<int64_t>()) return *whole;
  if (const auto* number = value.As<double>()) return *number;
  if (const auto* dictionary = value.As<PyDict>()) {
    Json object = Json::object();
    for (const auto& [key, item] : *dictionary) object[key.Str()] = ToJson(item);
    return object;
  }
  const auto* sequence = value.As<PySequence>();
  if (!sequence) return value.Str();
  Json list = Json::array();
  for (const PyValue& item : sequence->items) list.push_back(ToJson(item));
  return list;
}

}  // namespace

Json MetadataOf(const Checkpoint& checkpoint, const PyDict& additions, ImageSize size) {
  Json::object_t names;
  for (const std::string& name : checkpoint.names)
    names.push_back({absl::StrCat(names.size()), name});
  Json metadata = {{"schema_version", kSchemaVersion},
                   {"libreyolo_version", kVersion},
                   {"model_family", checkpoint.family},
                   {"size", checkpoint.size},
                   {"model_size", checkpoint.size},
                   {"task", checkpoint.task},
                   {"supported_tasks", {checkpoint.task}},
                   {"default_task", checkpoint.task},
                   {"nc", names.size()},
                   {"nb_classes", names.size()},
                   {"names", names},
                   {"imgsz", std::max(size.height, size.width)},
                   {"imgsz_h", size.height},
                   {"imgsz_w", size.width},
                   {"obb", TaskIdOf(checkpoint.task) == TaskId::kObb}};
  for (const auto& [key, value] : additions) metadata[key.Str()] = ToJson(value);
  if (const std::string padding = checkpoint.extras.GetString("letterbox_pad"); !padding.empty())
    metadata["letterbox_pad"] = padding;
  return metadata;
}

Json HostMetadataOf(const models::Definition& definition, const StateDict& parameters) {
  Json host = ToJson(definition.host_keys);
  for (const std::string& name : definition.host_tensors) {
    const Tensor tensor = parameters.Find(name)->ToFloat32();
    host[name] = std::vector<float>(tensor.floats().begin(), tensor.floats().end());
  }
  return host;
}

absl::StatusOr<Tensor> HostTensorOf(const Checkpoint& described, const std::string& name,
                                    const Shape& shape) {
  const absl::Status damaged = absl::InvalidArgumentError(
      absl::StrCat("its metadata lacks the values of \"", name, "\". Export it again."));
  const auto* values = described.extras[name].As<PySequence>();
  if (!values || std::ssize(values->items) != ElementCount(shape)) return damaged;
  Tensor tensor = Tensor::Uninitialized(DType::kFloat32, shape);
  for (size_t i = 0; i < values->items.size(); ++i) {
    const auto* value = values->items[i].As<double>();
    if (!value) return damaged;
    tensor.floats()[i] = static_cast<float>(*value);
  }
  return tensor;
}

absl::StatusOr<Checkpoint> ParseMetadata(std::string_view text) {
  Parsed json = Parsed::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.contains(kPlainRgbFamily)) json["model_family"] = ToPy(json[kPlainRgbFamily]).Str();
  if (!json.is_object() || !json.contains("model_family")) {
    return absl::InvalidArgumentError(
        "it has no LibreYOLO metadata, a JSON object with model_family. Export it again with "
        "`libreyolo export`.");
  }
  for (const auto& [key, older] :
       {std::pair("size", "model_size"), {"nc", "nb_classes"}, {"task", "default_task"}}) {
    if (!json.contains(key) && json.contains(older)) json[key] = ToPy(json[older]).Str();
  }
  for (const char* key : {"nc", "names", "imgsz", "imgsz_h", "imgsz_w", "supported_tasks",
                          "num_keypoints", "keypoint_dim", "num_keypoints_per_class", "oks_sigmas",
                          "scale", "crop_pct", "num_bins", "host", "preprocessing"}) {
    if (!json.contains(key) || !json[key].is_string()) continue;
    Parsed typed = Parsed::parse(json[key].get<std::string>(), nullptr, /*allow_exceptions=*/false);
    if (!typed.is_discarded()) json[key] = std::move(typed);
  }
  if (json.contains("host") && json["host"].is_object()) {
    Parsed host = std::move(json["host"]);
    json.erase("host");
    for (auto& [key, value] : host.get_ref<Parsed::object_t&>())
      json.emplace(key, std::move(value));
  }
  PyDict keys = *ToPy(json).As<PyDict>();
  if (const PyValue& version = keys["schema_version"]; version.Str() != kSchemaVersion) {
    Warn(absl::StrCat("The export's schema_version is ", version.Repr(), "; reading it as ",
                      kSchemaVersion, "."));
  }
  keys.Set("schema_version", kSchemaVersion);
  keys.Set("libreyolo_version", keys.GetString("libreyolo_version", "unknown"));
  keys.Set("task", keys.GetString("task", "detect"));
  keys.Set("model", PyDict());
  if (const auto* tasks = keys["supported_tasks"].As<PySequence>();
      tasks && std::ranges::count(tasks->items, keys["task"].Str(), &PyValue::Str) == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("its supported_tasks do not hold its task, ", keys["task"].Repr(), "."));
  }
  return Unwrap(keys);
}

}  // namespace libreyolo::exporting
