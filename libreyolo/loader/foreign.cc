// Making a Model of an ONNX file from another trainer.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "importers/onnx/import.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/io/yaml_file.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/loader/onnx_file.h"
#include "libreyolo/tasks/tasks.h"

namespace libreyolo {
namespace {

namespace foreign = models::foreign;

// A file of final boxes does not show how many classes it has.
constexpr int kUnnamedClasses = 1000;

// Trainers write their metadata as Python or JSON literals, and YAML reads both.
template <class T>
absl::StatusOr<T> MetadataAs(const importer::File& file, std::string_view key, T otherwise) {
  const auto found = file.metadata.find(key);
  if (found == file.metadata.end()) return otherwise;
  const absl::Status unreadable =
      Invalid("its metadata \"", key, "\" cannot be read. Export it again.");
  const absl::StatusOr<YAML::Node> node = ParseYaml(found->second);
  try {
    if (node.ok()) return node->as<T>();
  } catch (const YAML::Exception&) {
    return unreadable;
  }
  return unreadable;
}

absl::StatusOr<std::vector<std::string>> NamesIn(const importer::File& file) {
  if (auto list = MetadataAs<std::vector<std::string>>(file, "names", {}); list.ok()) return list;
  LY_ASSIGN_OR_RETURN(const auto by_id,
                      (MetadataAs<std::map<int, std::string>>(file, "names", {})));
  std::vector<std::string> names;
  for (const auto& [id, name] : by_id) {
    if (id != std::ssize(names))
      return Invalid("its metadata has no name for class ", names.size(), ". Give class_names.");
    names.push_back(name);
  }
  return names;
}

absl::StatusOr<foreign::Stated> StatedFor(const importer::File& file, const LoadOptions& options) {
  const auto either = [&](const std::string& given, std::string_view key) {
    const auto found = file.metadata.find(key);
    return given.empty() && found != file.metadata.end() ? found->second : given;
  };
  const ForeignOptions& given = options.foreign;
  foreign::Stated stated = {either(given.layout, "layout"),
                            either(options.task, "task"),
                            either(given.fit, "fit"),
                            either(given.channels, "channel_order"),
                            either(given.normalize, "normalize"),
                            given.pad};
  if (!stated.pad && file.metadata.contains("pad")) {
    LY_ASSIGN_OR_RETURN(stated.pad, MetadataAs(file, "pad", 0));
  }
  LY_ASSIGN_OR_RETURN(const auto keypoints, MetadataAs<std::vector<int>>(file, "kpt_shape", {}));
  if (keypoints.size() == 2 && keypoints[1] == 2) stated.keypoint_values = 2;
  // Such a model has final boxes, but was trained as the models of rows and columns are.
  if (either("", "end2end") == "True" && stated.layout.empty()) {
    stated.layout = "boxes";
    if (stated.fit.empty()) stated.fit = "letterbox";
  }
  return stated;
}

struct InputSize {
  ImageSize size;
  bool fixed;
};

absl::StatusOr<InputSize> InputSizeOf(const importer::File& file, const foreign::Stated& stated) {
  const Shape shape = file.inputs.empty() ? Shape() : MainInput(file).shape;
  if (shape.size() != 4 || (shape[1] != 3 && shape[1] >= 0)) {
    return Invalid("its input is ", ShapeText(shape),
                   ", but a model takes [batch, 3, height, width]. Use `libreyolo run`.");
  }
  const bool classifies = stated.layout == "classifier" || stated.task == "classify" ||
                          (file.outputs.size() == 1 && file.outputs[0].shape.size() == 2);
  const int usual = MetadataAs(file, "imgsz", classifies ? 224 : 640).value_or(640);
  std::vector<int> sides =
      MetadataAs<std::vector<int>>(file, "imgsz", {}).value_or(std::vector<int>());
  if (sides.size() != 2) sides.assign(2, usual);
  for (const int i : {0, 1}) {
    const int64_t side = shape[2 + i] >= 0 ? shape[2 + i] : sides[i];
    if (side < 1 || side > 16384)
      return Invalid("its input has a side of ", side, ", and 1 to 16384 are supported.");
    sides[i] = static_cast<int>(side);
  }
  return InputSize{{sides[0], sides[1]}, shape[2] >= 0 && shape[3] >= 0};
}

struct Tried {
  std::unique_ptr<Executable> network;
  std::vector<Shape> shapes;
  std::string backend;
};

absl::StatusOr<Tried> Try(const std::shared_ptr<const importer::File>& file,
                          const std::filesystem::path& path, const LoadOptions& options,
                          ImageSize size) {
  absl::Status reason;
  if (options.backend != kOnnxRuntime) {
    std::unique_ptr<Executable> network = OnEngine(file, file->outputs, options.half);
    reason = CheckOperators(*file, file->outputs);
    const absl::StatusOr<std::vector<Shape>> shapes =
        reason.ok() ? TrialShapes(*network, size) : reason;
    if (shapes.ok()) return Tried{std::move(network), *shapes, "cpu"};
    reason = shapes.status();
    if (!absl::IsUnimplemented(reason)) return reason;
  }
  LY_ASSIGN_OR_RETURN(
      std::unique_ptr<Executable> network,
      AfterFallingBack(path, reason, OnOnnxRuntime(file, path, ThreadsFor(options))));
  LY_ASSIGN_OR_RETURN(std::vector<Shape> shapes, TrialShapes(*network, size));
  return Tried{std::move(network), std::move(shapes), std::string(kOnnxRuntime)};
}

}  // namespace

absl::StatusOr<Model> ModelFromForeignFile(const std::shared_ptr<const importer::File>& file,
                                           const std::filesystem::path& path,
                                           const LoadOptions& options, std::string unsaved) {
  LY_RETURN_IF_ERROR(CheckOnnxOptions(options));
  LY_ASSIGN_OR_RETURN(foreign::Stated stated, StatedFor(*file, options));
  std::vector<std::string> names = options.foreign.names;
  if (names.empty()) {
    LY_ASSIGN_OR_RETURN(names, NamesIn(*file));
  }
  stated.classes = static_cast<int>(names.size());
  LY_ASSIGN_OR_RETURN(const InputSize input, InputSizeOf(*file, stated));
  LY_ASSIGN_OR_RETURN(Tried tried, Try(file, path, options, input.size));
  std::vector<foreign::Output> outputs;
  for (const Shape& shape : tried.shapes)
    outputs.push_back({file->outputs[outputs.size()].name, shape});
  absl::StatusOr<foreign::Described> described = Describe(outputs, input.size, stated);
  if (described.ok() && described->reading.classes == 0) {
    stated.classes = kUnnamedClasses;
    described = Describe(outputs, input.size, stated);
  }
  LY_RETURN_IF_ERROR(described.status());
  const foreign::Stated& settled = described->stated;
  if (stated.fit.empty() && stated.channels.empty() && stated.normalize.empty() &&
      !file->metadata.contains("task")) {
    Warn(absl::StrCat(path.string(),
                      " does not say how to prepare an image. Using what is usual for layout=",
                      settled.layout, ": fit=", settled.fit, " channels=", settled.channels,
                      " normalize=", settled.normalize, "."));
  }
  while (std::ssize(names) < described->reading.classes)
    names.push_back(absl::StrCat("class_", names.size()));

  ModelParts parts = {.definition = std::move(described->definition),
                      .task = &TaskOf(described->reading.task),
                      .info = {.path = path,
                               .family = "onnx",
                               .size = settled.layout,
                               .task = settled.task,
                               .input_size = input.size,
                               .names = names,
                               .threads = ThreadsFor(options),
                               .backend = tried.backend},
                      .options = options};
  for (const auto& [name, constant] : file->constants) parts.info.parameters += constant.size();
  parts.checkpoint.family = parts.info.family;
  parts.checkpoint.size = parts.info.size;
  parts.checkpoint.task = parts.info.task;
  parts.checkpoint.names = std::move(names);
  parts.checkpoint.imgsz = input.size;
  if (input.fixed) parts.definition.canvas = input.size;
  parts.foreign = std::make_shared<ForeignFile>(ForeignFile{file, settled, std::move(unsaved)});
  Executables networks;
  networks.push_back(std::move(tried.network));
  return MakeModel(std::move(parts), std::move(networks));
}

}  // namespace libreyolo
