// Making a Model of an exported file.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "export/metadata.h"
#include "libreyolo/backends/onnxruntime/backend.h"
#include "libreyolo/base/cpu.h"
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
  std::fill_n(session->inputs()[0].floats(), ElementCount(input), 0.5f);
  LY_RETURN_IF_ERROR(session->Run(pool, {}));
  for (const TensorView& output : session->outputs()) {
    Shape& shape = shapes.emplace_back(output.layout.shape);
    if (!shape.empty()) shape[0] = std::min<int64_t>(shape[0], 1);
  }
  return shapes;
}

std::vector<Shape> OutputShapes(const ModelParts& parts) {
  const graph::Graph graph = parts.Build(parts.info.input_size);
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
  return MakeModel(std::move(parts), std::move(network));
}

bool IsExportedPath(const std::filesystem::path& path) {
  return exporting::FormatOfPath(path) != nullptr;
}

absl::StatusOr<Model> LoadExported(const std::filesystem::path& path, const LoadOptions& options) {
  return About(path.string(), Open(path, *exporting::FormatOfPath(path), options));
}

}  // namespace libreyolo
