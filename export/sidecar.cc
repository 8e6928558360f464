// The metadata files that lie beside converted models.
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "export/metadata.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/io/yaml_file.h"
#include "libreyolo/base/io/zip_reader.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text_file.h"
#include "libreyolo/checkpoint/schema.h"
#include "libreyolo/checkpoint/task_names.h"

namespace libreyolo::exporting {
namespace {

constexpr int64_t kMaxSidecarBytes = 8 << 20;
constexpr std::string_view kMnnFamilies[] = {
    "yolo9",  "yolo9_e2e", "yolo9_p2", "yolonas", "yolox", "rfdetr", "ec",
    "rtdetr", "rtdetrv2",  "rtdetrv4", "dfine",   "deim",  "deimv2", "detr"};

// Scalars stay text, as in ONNX. Nothing that is read lies deeper than a list or map of them.
absl::StatusOr<std::string> JsonOfYaml(const std::string& text) {
  try {
    nlohmann::json json;
    LY_ASSIGN_OR_RETURN(const YAML::Node top,
                        About("it is not a YAML map of metadata", ParseYaml(text)));
    for (const auto& entry : top) {
      nlohmann::json& value = json[entry.first.Scalar()];
      if (entry.second.IsScalar()) value = entry.second.Scalar();
      for (const auto& item : entry.second) {
        (entry.second.IsMap() ? value[item.first.Scalar()] : value.emplace_back()) =
            (entry.second.IsMap() ? item.second : item).Scalar();
      }
    }
    return json.dump();
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is not a YAML map of metadata: ", error.what()));
  }
}

absl::Status Check(const Checkpoint& model, const Format& format) {
  const PyDict& keys = model.extras;
  absl::Status status;
  const auto require = [&](bool holds, std::string_view key, std::string_view what) {
    if (!holds)
      status.Update(absl::InvalidArgumentError(
          absl::StrCat(key, " must be ", what, " for ", format.name, ". Export the model again.")));
  };
  const auto equal = [&](std::string_view key, std::string_view value) {
    require(absl::AsciiStrToLower(keys[key].Str()) == value, key, value);
  };
  const auto items = [&](std::string_view key) {
    return keys[key].As<PySequence>() ? keys[key].As<PySequence>()->items : std::vector<PyValue>();
  };
  const auto is_name = [](const PyValue& value) {
    return value.As<std::string>() && !value.Str().empty();
  };
  require(format.rectangles || model.imgsz.height == model.imgsz.width, "imgsz_h",
          "equal to imgsz_w");
  if (format.name != "mnn" && format.name != "executorch") return status;
  equal("precision", "fp32");
  equal("dynamic", "false");
  const std::string version = absl::StrCat(format.name, "_version");
  require(is_name(keys[version]), version, "given");
  if (format.name == "executorch") {
    equal("executorch_delegate", "xnnpack");
    require(PositiveInt(keys["executorch_delegate_partitions"]).has_value(),
            "executorch_delegate_partitions", "above 0");
    return status;
  }
  equal("mnn_backend", "cpu");
  require(TaskIdOf(model.task) == TaskId::kDetect, "task", "detect");
  require(std::ranges::count(kMnnFamilies, model.family) > 0, "model_family", "a supported family");
  require(items("mnn_input_names").size() == 1 && is_name(items("mnn_input_names")[0]),
          "mnn_input_names", "a list of one name");
  require(
      !items("mnn_output_names").empty() && std::ranges::all_of(items("mnn_output_names"), is_name),
      "mnn_output_names", "a list of names");
  const std::optional<int64_t> batch = PositiveInt(keys["mnn_batch"]);
  require(batch.has_value(), "mnn_batch", "above 0");
  const Shape shape = {batch.value_or(0), 3, model.imgsz.height, model.imgsz.width};
  require(std::ranges::equal(items("mnn_input_shape"), shape, {}, PositiveInt), "mnn_input_shape",
          absl::StrCat(ShapeText(shape), ", as mnn_batch and imgsz say,"));
  return status;
}

absl::StatusOr<Checkpoint> Parse(std::string_view bytes, const Format& format) {
  LY_ASSIGN_OR_RETURN(std::string text, DecodeText(bytes));
  if (format.sidecar.ends_with(".yaml")) {
    LY_ASSIGN_OR_RETURN(text, JsonOfYaml(text));
  }
  LY_ASSIGN_OR_RETURN(Checkpoint checkpoint, ParseMetadata(text));
  LY_RETURN_IF_ERROR(Check(checkpoint, format));
  return checkpoint;
}

}  // namespace

absl::StatusOr<Checkpoint> ReadSidecar(const std::filesystem::path& model, const Format& format) {
  const std::filesystem::path path = absl::StrCat(model.string(), format.sidecar);
  const absl::StatusOr<std::string> bytes = ReadFile(path, kMaxSidecarBytes);
  if (!bytes.ok())
    return absl::InvalidArgumentError(
        absl::StrCat("the model needs its sidecar. ", bytes.status().message()));
  return About(path.string(), Parse(*bytes, format));
}

absl::StatusOr<std::string> ReadScriptMetadata(const std::filesystem::path& path) {
  LY_ASSIGN_OR_RETURN(const ByteSource source, ByteSource::Open(path));
  LY_ASSIGN_OR_RETURN(const ZipReader zip, ZipReader::Open(source));
  std::string text;
  for (const auto& [name, entry] : zip.entries()) {
    if (!name.ends_with("/extra/libreyolo_metadata.json") || entry.size > kMaxSidecarBytes)
      continue;
    text.resize(entry.size);
    LY_RETURN_IF_ERROR(zip.ReadInto(entry, std::as_writable_bytes(std::span(text))));
  }
  return text;
}

std::string SidecarText(const Json& metadata) {
  // JSON is YAML too, and its quotes keep a class such as "no" from becoming a boolean.
  return metadata.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace libreyolo::exporting
