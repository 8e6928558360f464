// Making a Model of an exported file.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "export/metadata.h"
#include "libreyolo/backends/onnxruntime/backend.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/loader/loader.h"
#include "libreyolo/models/families.h"

namespace libreyolo {
namespace {

// For one image.
absl::StatusOr<std::vector<Shape>> OutputShapes(Executable& network, ImageSize size) {
  std::vector<Shape> shapes;
  ThreadPool pool(1);
  const Shape input = {1, 3, size.height, size.width};
  const std::span<const int64_t> inputs[] = {input};
  LY_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session, network.NewSession(inputs, pool));
  const TensorView& own = session->inputs()[0];
  std::fill_n(own.floats(), ElementCount(own.layout.shape), 0.5f);
  LY_RETURN_IF_ERROR(session->Run(pool, {}));
  for (const TensorView& output : session->outputs()) {
    Shape& shape = shapes.emplace_back(output.layout.shape);
    if (!shape.empty()) shape[0] = std::min<int64_t>(shape[0], 1);
  }
  return shapes;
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
  LY_ASSIGN_OR_RETURN(OpenedExport opened, ort::Open(path, parts.info.threads));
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
  auto* open = ort::Open;
  if (format.name == "torchscript") {
    LY_ASSIGN_OR_RETURN(const TorchScript* script, FindTorchScript());
    open = script->open;
  }
  LY_ASSIGN_OR_RETURN(OpenedExport opened,
                      open(path, options.threads > 0 ? std::min(options.threads, kMaxThreads)
                                                     : DefaultThreadCount()));
  LY_ASSIGN_OR_RETURN(Checkpoint described, exporting::ParseMetadata(opened.metadata));
  if (const std::string part = described.extras.GetString("network"); !part.empty())
    return Invalid("it is only the ", part, " of a model. Give the file without \".", part, "\".");
  return ModelFromExport(std::move(described), std::move(opened.executable), path, options);
}

}  // namespace

absl::StatusOr<Model> ModelFromExport(Checkpoint described, std::unique_ptr<Executable> network,
                                      const std::filesystem::path& path,
                                      const LoadOptions& options) {
  LY_ASSIGN_OR_RETURN(ModelParts parts, DescribeModel(std::move(described), path, options));
  parts.info.backend = exporting::FormatOfPath(path)->name;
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

absl::StatusOr<Model> LoadExported(const std::filesystem::path& path, const LoadOptions& options) {
  return About(path.string(), Open(path, *exporting::FormatOfPath(path), options));
}

}  // namespace libreyolo
