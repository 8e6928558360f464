// Making a Model of an exported file.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "export/metadata.h"
#include "importers/onnx/import.h"
#include "libreyolo/backends/onnxruntime/backend.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/io/json_text.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/loader/loader.h"
#include "libreyolo/loader/onnx_file.h"
#include "libreyolo/models/families.h"
#include "libreyolo/tasks/classify/classify.h"

namespace libreyolo {
namespace {

// For one image.
absl::StatusOr<std::vector<Shape>> OutputShapes(Executable& network, ImageSize size) {
  LY_ASSIGN_OR_RETURN(std::vector<Shape> shapes, TrialShapes(network, size));
  for (Shape& shape : shapes) {
    if (!shape.empty()) shape[0] = std::min<int64_t>(shape[0], 1);
  }
  return shapes;
}

bool IsForeign(const importer::File& file) {
  return !file.metadata.contains("model_family") &&
         !file.metadata.contains(exporting::kPlainRgbFamily);
}

// If the graph holds NMS, only its output "raw" is used.
absl::StatusOr<OpenedExport> ExportOnEngine(const std::shared_ptr<const importer::File>& file,
                                            bool half) {
  std::vector<importer::Port> outputs = file->outputs;
  if (const auto raw = std::ranges::find(file->outputs, "raw", &importer::Port::name);
      raw != file->outputs.end())
    outputs = {*raw};
  LY_RETURN_IF_ERROR(CheckOperators(*file, outputs));
  if (file->inputs.size() != 1)
    return Invalid("it has ", file->inputs.size(), " inputs, but LibreYOLO's exports have one.");
  std::string json;
  for (const auto& [key, value] : file->metadata)
    absl::StrAppend(&json, json.empty() ? "" : ",", JsonText(key), ":", JsonText(value));
  return OpenedExport{"{" + json + "}", OnEngine(file, std::move(outputs), half)};
}

absl::StatusOr<OpenedExport> OpenOnnx(const std::filesystem::path& path,
                                      const LoadOptions& options) {
  if (options.backend != "cpu") return ort::Open(path, ThreadsFor(options));
  LY_ASSIGN_OR_RETURN(const std::shared_ptr<const importer::File> file, importer::File::Read(path));
  return ExportOnEngine(file, options.half);
}

std::vector<Shape> OutputShapes(const ModelParts& parts, int network = 0) {
  const graph::Graph graph = parts.Build(parts.UsualSize(network), network);
  std::vector<Shape> shapes;
  for (const graph::Port& output : graph.outputs())
    shapes.push_back(ShapeForBatch(graph[output.node].dims, 1));
  return shapes;
}

std::string Text(const std::vector<Shape>& shapes) {
  std::string text;
  for (const Shape& shape : shapes)
    absl::StrAppend(&text, text.empty() ? "" : " and ", ShapeText(shape));
  return text;
}

// A model asks for each network by a height and a width, but a file needs its input's true shape.
class FurtherNetwork : public Executable {
 public:
  FurtherNetwork(ModelParts parts, int index, std::unique_ptr<Executable> file)
      : parts_(std::move(parts)), index_(index), file_(std::move(file)) {}

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs,
                                                      ThreadPool& pool) override {
    const Shape shape =
        parts_.InputShape({static_cast<int>(inputs[0][2]), static_cast<int>(inputs[0][3])}, index_);
    const std::span<const int64_t> shapes[] = {shape};
    return file_->NewSession(shapes, pool);
  }

 private:
  const ModelParts parts_;
  const int index_;
  const std::unique_ptr<Executable> file_;
};

absl::StatusOr<std::unique_ptr<Executable>> OpenFurtherNetwork(const ModelParts& parts, int index,
                                                               const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::exists(path, absent))
    return Invalid("it is missing. The export wrote it beside the model, and both are needed.");
  LY_ASSIGN_OR_RETURN(OpenedExport opened, OpenOnnx(path, parts.options));
  LY_ASSIGN_OR_RETURN(const Checkpoint described, exporting::ParseMetadata(opened.metadata));
  const absl::Status foreign = Invalid("it belongs to another model. Export both again.");
  if (described.extras.GetString("source_weights") !=
      parts.checkpoint.extras.GetString("source_weights"))
    return foreign;
  auto network = std::make_unique<FurtherNetwork>(parts, index, std::move(opened.executable));
  LY_ASSIGN_OR_RETURN(const std::vector<Shape> shapes,
                      OutputShapes(*network, parts.UsualSize(index)));
  if (shapes != OutputShapes(parts, index)) return foreign;
  return network;
}

absl::Status ReadHostTensors(ModelParts& parts) {
  const std::vector<std::string>& wanted = parts.definition.host_tensors;
  for (int index = 0; !wanted.empty() && index < std::ssize(parts.definition.networks); ++index) {
    const graph::Graph graph = parts.Build(parts.UsualSize(index), index);
    for (const graph::Parameter& parameter : graph.declarations().parameters) {
      if (std::ranges::count(wanted, parameter.name) == 0) continue;
      LY_ASSIGN_OR_RETURN(Tensor tensor, exporting::HostTensorOf(parts.checkpoint, parameter.name,
                                                                 parameter.shape));
      parts.parameters.Set(parameter.name, std::move(tensor));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Model> ModelOf(absl::StatusOr<OpenedExport> opened,
                              const std::filesystem::path& path, const LoadOptions& options) {
  LY_RETURN_IF_ERROR(opened.status());
  LY_ASSIGN_OR_RETURN(Checkpoint described, exporting::ParseMetadata(opened->metadata));
  if (const std::string part = described.extras.GetString("network"); !part.empty())
    return Invalid("it is only the ", part, " of a model. Give the file without \".", part, "\".");
  return ModelFromExport(std::move(described), std::move(opened->executable), path, options);
}

absl::StatusOr<Model> ModelFromOnnx(const std::filesystem::path& path, LoadOptions options) {
  LY_ASSIGN_OR_RETURN(const std::shared_ptr<const importer::File> file, importer::File::Read(path));
  if (IsForeign(*file)) return ModelFromForeignFile(file, path, options);
  absl::Status reason;
  if (options.backend == "cpu") {
    absl::StatusOr<Model> model = ModelOf(ExportOnEngine(file, options.half), path, options);
    if (!absl::IsUnimplemented(model.status())) return model;
    reason = model.status();
  }
  options.backend = kOnnxRuntime;
  return AfterFallingBack(path, reason, ModelOf(OpenOnnx(path, options), path, options));
}

absl::StatusOr<Model> Open(const std::filesystem::path& path, const exporting::Format& format,
                           const LoadOptions& options) {
  if (!format.made_from.empty()) {
    if (!format.sidecar.empty()) LY_RETURN_IF_ERROR(exporting::ReadSidecar(path, format).status());
    return absl::UnimplementedError(
        absl::StrCat(format.sidecar.empty() ? "" : "its sidecar is valid, but ",
                     "this program has no ", format.name, " runtime. Run it with ",
                     format.name == "coreml" ? "Core ML" : "Python LibreYOLO",
                     ", or give the .pt or .onnx file."));
  }
  if (format.name == "onnx") return Guarded([&] { return ModelFromOnnx(path, options); });
  LY_ASSIGN_OR_RETURN(const TorchScript* script, FindTorchScript());
  return ModelOf(script->open(path, ThreadsFor(options)), path, options);
}

}  // namespace

absl::StatusOr<Model> ModelFromExport(Checkpoint described, std::unique_ptr<Executable> network,
                                      const std::filesystem::path& path,
                                      const LoadOptions& options) {
  LY_ASSIGN_OR_RETURN(ModelParts parts, DescribeModel(std::move(described), path, options));
  const std::string_view format = exporting::FormatOfPath(path)->name;
  if (format != "onnx" || options.backend != "cpu") parts.info.backend = format;
  if (options.half && parts.info.backend != "cpu")
    Warn("half applies to the cpu back end; this model runs as it is.");
  const ImageSize size = parts.info.input_size;
  LY_ASSIGN_OR_RETURN(const std::vector<Shape> shapes, OutputShapes(*network, size));
  const std::vector<Shape> usual = OutputShapes(parts);
  // Heads differ in their queries, and in whether they have a column for the background.
  if (usual != shapes && !shapes.empty() && shapes[0].size() == 3)
    parts.checkpoint.extras.Set("num_queries", shapes[0][1]);
  const int classes = static_cast<int>(parts.info.names.size());
  for (const int columns : {classes, classes + 1}) {
    if (OutputShapes(parts) == shapes) break;
    LY_ASSIGN_OR_RETURN(parts.definition, models::Define(parts.checkpoint, columns));
  }
  if (OutputShapes(parts) != shapes) {
    return absl::InvalidArgumentError(absl::StrCat("it gives ", Text(shapes),
                                                   ", but its model_family, nc and imgsz call for ",
                                                   Text(usual), ". Export it again."));
  }
  if (!parts.checkpoint.extras[exporting::kPlainRgbFamily].is_none()) {
    parts.definition.preprocessing = OutsideOfGraph(parts.definition.preprocessing);
    if (auto* const classifier = parts.definition.predict.target<Classification>())
      classifier->preprocessing = parts.definition.preprocessing;
  }
  LY_RETURN_IF_ERROR(ReadHostTensors(parts));
  Executables networks;
  networks.push_back(std::move(network));
  for (int index = 1; index < std::ssize(parts.definition.networks); ++index) {
    const std::filesystem::path file =
        exporting::NetworkPath(path, parts.definition.networks[index].name);
    LY_ASSIGN_OR_RETURN(networks.emplace_back(),
                        About(file.filename().string(), OpenFurtherNetwork(parts, index, file)));
  }
  return MakeModel(std::move(parts), std::move(networks));
}

bool IsExportedPath(const std::filesystem::path& path) {
  return exporting::FormatOfPath(path) != nullptr;
}

bool IsForeignOnnx(const std::filesystem::path& path) {
  if (!IsExportedPath(path) || exporting::FormatOfPath(path)->name != "onnx") return false;
  const absl::StatusOr<std::shared_ptr<importer::File>> file = importer::File::Read(path);
  return file.ok() && IsForeign(**file);
}

absl::StatusOr<Model> LoadExported(const std::filesystem::path& path, const LoadOptions& options) {
  return About(path.string(), Open(path, *exporting::FormatOfPath(path), options));
}

}  // namespace libreyolo
