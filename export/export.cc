#include "libreyolo/export.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "export/adapters.h"
#include "export/converters.h"
#include "export/onnx/writer.h"
#include "export/publish.h"
#include "export/verify.h"
#include "libreyolo/backends/exported.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/loader/loader.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using exporting::Format;
using exporting::Json;

constexpr int kMaxBatch = 4096, kMaxEmbeddedDetections = 100'000;

struct Job {
  const ModelParts& model;
  const ExportOptions& options;
  const Format& format;
  ImageSize size;
  graph::Graph graph;
  Json metadata;
};

// The names of the networks after the first, each of which gets a file of its own.
std::vector<std::string> FurtherNetworks(const ModelParts& model) {
  std::vector<std::string> names;
  for (int i = 1; i < model.definition.ExportedNetworks(); ++i)
    names.push_back(model.definition.networks[i].name);
  return names;
}

int OldestOpset(const Job& job) {
  int least = exporting::LeastOpset(job.graph);
  for (int i = 1; i < job.model.definition.ExportedNetworks(); ++i)
    least = std::max(least, exporting::LeastOpset(job.model.Build(job.model.UsualSize(i), i)));
  return least;
}

bool IsInt8(const ModelParts& model) {
  return model.info.recipe == "int8" || model.info.recipe == "w8a8";
}

absl::Status Check(const Job& job) {
  const auto& [model, options, format, size, graph, metadata] = job;
  absl::Status status;
  const auto refuse = [&](bool when, std::string_view option, const auto&... parts) {
    if (when) status.Update(BlameOption(option, Invalid(option, ": ", parts...)));
  };
  const exporting::Support support = SupportOf(format, model.definition);
  refuse(support.tier == "blocked", "format", support.reason);
  refuse(options.half && !format.fp16, "half", format.name, " exports are fp32.");
  const quant::Recipe* recipe = model.manifest.recipe;
  if (recipe && !recipe->cast) {
    refuse(!IsInt8(model), "model",
           "of the recipes, only int8, w8a8, fp16 and bf16 export to other formats. Dequantize it "
           "first.");
    refuse(!format.int8, "int8", format.name, " exports cannot be int8.");
    refuse(std::ranges::none_of(model.quantized,
                                [](const auto& module) { return module.second.input.has_value(); }),
           "int8", "this model was not calibrated. Quantize it with calib.");
  }
  refuse(options.nms && format.name != "onnx", "nms", "only ONNX exports can hold NMS.");
  refuse(options.nms && !job.model.definition.anchors, "nms", model.info.family,
         " needs no NMS. Leave it out.");
  refuse(options.nms && (*options.dynamic || options.batch != 1), "nms",
         "it needs batch=1 and dynamic=false.");
  refuse(options.nms && options.predict.max_det > kMaxEmbeddedDetections, "max_det", "use at most ",
         kMaxEmbeddedDetections, ".");
  const models::Definition& definition = model.definition;
  refuse(options.preprocess &&
             (format.name != "onnx" || exporting::PreprocessingOf(definition, true).is_null()),
         "preprocess",
         "it is for ONNX exports of models that resize an image once, as detectors and classifiers "
         "do.");
  refuse(options.frigate && (format.name != "onnx" || model.task->id != TaskId::kDetect ||
                             !(definition.anchors || definition.queries)),
         "frigate", "it is for ONNX exports of detectors with one output or with queries.");
  refuse(options.frigate && (options.nms || options.preprocess), "frigate",
         "leave out nms and preprocess.");
  refuse(*options.dynamic && !format.dynamic, "dynamic", format.name,
         " exports have a fixed batch.");
  refuse(options.batch < 1 || options.batch > (format.batches ? kMaxBatch : 1), "batch",
         format.name, " takes 1 to ", format.batches ? kMaxBatch : 1, ".");
  if (!FurtherNetworks(model).empty()) {
    refuse(*options.dynamic, "dynamic", model.info.family, " exports have a fixed batch.");
    refuse(options.batch != 1, "batch", model.info.family, " exports take one image.");
  }
  refuse(size.height != size.width && !format.rectangles, "imgsz", format.name,
         " exports are square, as their sidecars must state. Give one number.");
  const int least = OldestOpset(job);
  refuse(options.opset != 0 && (options.opset < least || options.opset > exporting::kNewestOpset),
         "opset", model.info.family, " takes ", least, " to ", exporting::kNewestOpset, ".");
  return status;
}

absl::StatusOr<fs::path> TargetOf(const Job& job) {
  const std::string fingerprint = job.metadata["source_weights"],
                    precision = job.metadata["precision"];
  const ModelInfo& info = job.model.info;
  const fs::path& out = job.options.out;
  std::error_code absent;
  const auto may_replace = [&](const fs::path& path) {
    return MayReplace(path, job.format, fingerprint) &&
           std::ranges::all_of(FurtherNetworks(job.model), [&](const std::string& network) {
             return MayReplace(exporting::NetworkPath(path, network), job.format, fingerprint);
           });
  };
  if (exporting::FormatOfPath(out) == &job.format) {
    const fs::path path = out.has_filename() ? out : out.parent_path();
    if (const absl::Status status = WritablePlace(path).status(); !status.ok())
      return Invalid("out: ", status.message());
    if (may_replace(path)) return path;
    if (fs::is_directory(path, absent)) {
      return absl::InvalidArgumentError(
          absl::StrCat("out: the folder ", path.string(),
                       " is not an export of this model. Remove it, or choose another."));
    }
    Warn(absl::StrCat("Replacing ", path.string(), ", which was not exported from this model."));
    return path;
  }
  if (out.has_extension() && !fs::is_directory(out, absent)) {
    return absl::InvalidArgumentError(
        absl::StrCat("out: it must be a folder or end in ", job.format.ending, "."));
  }
  const std::string stem =
      info.path.empty() ? absl::StrCat(info.family, "-", info.size) : info.path.stem().string();
  for (int number = 1;; ++number) {
    const fs::path path =
        (out.empty() ? "weights" : out) /
        absl::StrCat(stem, number > 1 ? absl::StrCat("-", number) : "",
                     precision == "fp32" ? "" : "_" + precision, job.format.ending);
    if (!may_replace(path)) continue;
    if (number > 1)
      Warn(absl::StrCat("Another model's export has the usual name, so this one is ", path.string(),
                        "."));
    return path;
  }
}

absl::Status WriteAsOnnx(const Job& job, int index, const fs::path& path,
                         const fs::path& weights_file) {
  const ExportOptions& options = job.options;
  const models::Network& network = job.model.definition.networks[index];
  const ImageSize size = index == 0 ? job.size : network.usual_size;
  const ImageSize other_size = {size.height * (network.free_height ? 2 : 1),
                                size.width * (network.free_width ? 3 : 1)};
  const graph::Graph graph = index == 0 ? job.graph : PortableForm(job.model.Build(size, index));
  std::optional<graph::Graph> resized;
  if (other_size != size) resized = PortableForm(job.model.Build(other_size, index));
  // OpenVINO narrows the weights itself, and computes as the device prefers.
  exporting::OnnxOptions onnx = {.batch = *options.dynamic ? 0 : options.batch,
                                 .opset = options.opset ? options.opset : OldestOpset(job),
                                 .half = options.half && job.format.name != "openvino",
                                 .resized = resized ? &*resized : nullptr,
                                 .weights_file = weights_file};
  Json metadata = job.metadata;
  metadata.update({{"dynamic", *options.dynamic ? "True" : "False"},
                   {"half", options.half ? "True" : "False"},
                   {"segmentation", job.model.task->id == TaskId::kSegment}});
  if (index > 0) {
    metadata.erase("host");
    metadata["network"] = network.name;
  }
  if (options.nms) {
    onnx.nms = {*job.model.definition.anchors, options.predict};
    metadata.update({{"nms", true},
                     {"nms_conf", options.predict.conf},
                     {"nms_iou", options.predict.iou},
                     {"max_det", options.predict.max_det},
                     {"nms_raw_output", true}});
  }
  for (const auto& [key, value] : metadata.items()) {
    onnx.metadata.emplace_back(
        key, value.is_string() ? value.get<std::string>()
                               : value.dump(-1, ' ', true, Json::error_handler_t::replace));
  }
  return WriteOnnx(graph, job.model.parameters, onnx, path);
}

absl::Status WriteNative(const Job& job, std::string_view format, const fs::path& path,
                         const exporting::Staging& staging) {
  if (format == "onnx") {
    for (int index = 1; const std::string& network : FurtherNetworks(job.model))
      LY_RETURN_IF_ERROR(WriteAsOnnx(job, index++, exporting::NetworkPath(path, network), {}));
    return WriteAsOnnx(job, 0, path, staging.weights_file());
  }
  LY_ASSIGN_OR_RETURN(const TorchScript* script, FindTorchScript());
  return script->write(job.graph, job.model.parameters, job.options.batch,
                       exporting::SidecarText(job.metadata), path);
}

absl::Status WriteConverted(const Job& job, const Shape& shape, const exporting::Staging& staging) {
  const std::string source = absl::StrCat("source.", job.format.made_from);
  LY_RETURN_IF_ERROR(WriteNative(job, job.format.made_from, staging.folder() / source, staging));
  Json outputs;
  for (const graph::Port& output : job.graph.outputs()) outputs.push_back(output.name);
  LY_ASSIGN_OR_RETURN(const Json added, Convert(job.format,
                                                {{"format", job.format.name},
                                                 {"source", source},
                                                 {"target", staging.model().filename().string()},
                                                 {"input", job.graph.inputs()[0].name},
                                                 {"outputs", outputs},
                                                 {"shape", shape},
                                                 {"half", job.options.half},
                                                 {"dynamic", *job.options.dynamic},
                                                 {"metadata", job.metadata}},
                                                staging.folder()));
  if (job.format.sidecar.empty()) return absl::OkStatus();
  Json metadata = job.metadata;
  metadata.update(added);
  LY_RETURN_IF_ERROR(WriteFile(absl::StrCat(staging.model().string(), job.format.sidecar),
                               exporting::SidecarText(metadata)));
  return ReadSidecar(staging.model(), job.format).status();
}

absl::StatusOr<Model> OpenStaged(const Job& job, const exporting::Staging& staging) {
  const LoadOptions options = {.threads = job.model.info.threads,
                               // A check needs another runtime than ours.
                               .backend = job.format.name == "onnx" ? "onnxruntime" : "cpu"};
  if (job.format.made_from.empty()) return LoadExported(staging.model(), options);
  LY_ASSIGN_OR_RETURN(Checkpoint described, ReadSidecar(staging.model(), job.format));
  return ModelFromExport(std::move(described), ConvertedModel(job.format, staging.folder()),
                         staging.model(), options);
}

}  // namespace

absl::StatusOr<Exported> Export(const Model& model, const ExportOptions& given) {
  const ModelParts& parts = model.loaded();
  ExportOptions options = given;
  options.dynamic = given.dynamic.value_or(given.format == "onnx" && given.batch == 1 &&
                                           !given.nms && FurtherNetworks(parts).empty());
  if (options.half && IsInt8(parts)) {
    Warn("Both half and int8 are asked for. The export is int8.");
    options.half = false;
  }
  const Format* format = exporting::FindFormat(options.format);
  if (!format)
    return absl::NotFoundError(
        absl::StrCat("there is no format '", options.format, "'. `libreyolo formats` lists them."));
  if (parts.exported())
    return absl::InvalidArgumentError("model: it is an export already. Give its checkpoint.");
  if (parts.awaits_classes()) {
    LY_ASSIGN_OR_RETURN(const Model prompted, model.loaded().WithOwnClasses());
    return Export(prompted, given);
  }
  LY_ASSIGN_OR_RETURN(const ImageSize size, model.InputSize(options.predict));
  Job job = {parts,
             options,
             *format,
             size,
             PortableForm(parts.Build(size)),
             exporting::MetadataOf(parts.checkpoint, parts.definition.additions, size)};
  LY_RETURN_IF_ERROR(Check(job));
  if (options.preprocess || options.frigate)
    job.graph = exporting::TakingPlainRgb(job.graph, parts.definition.preprocessing,
                                          options.frigate ? 1 : 255);
  if (options.frigate) job.graph = exporting::GivingColumns(job.graph, parts.definition);
  if (parts.definition.text && !parts.has_classes)
    Warn("The export embeds images. Texts still need the checkpoint.");
  if (size.height != size.width && !parts.definition.canvas &&
      parts.definition.networks.size() == 1 && !parts.definition.exports_rectangles) {
    Warn(absl::StrCat("Python LibreYOLO runs only square exports of ", parts.info.family, "."));
  }
  Exported exported = {.format = std::string(format->name),
                       .precision = IsInt8(parts)  ? "int8"
                                    : options.half ? "fp16"
                                                   : "fp32",
                       .input_shape = {options.batch, 3, size.height, size.width}};
  job.metadata.update({{"precision", exported.precision},
                       {"dynamic", *options.dynamic},
                       {"source_weights", exporting::Fingerprint(parts.checkpoint)}});
  if (Json host = exporting::HostMetadataOf(parts.definition, parts.parameters); !host.empty())
    job.metadata["host"] = std::move(host);
  if (Json steps = exporting::PreprocessingOf(parts.definition, options.preprocess);
      !steps.is_null())
    job.metadata["preprocessing"] = std::move(steps);
  if (options.frigate)
    job.metadata = exporting::ColumnsMetadata(job.metadata, parts.definition.preprocessing);
  if (options.preprocess) {  // A reader that would preprocess as usual must not know the family.
    job.metadata[exporting::kPlainRgbFamily] = parts.checkpoint.family;
    job.metadata.erase("model_family");
  }
  LY_ASSIGN_OR_RETURN(exported.path, TargetOf(job));
  for (const std::string& network : FurtherNetworks(parts))
    exported.further_paths.push_back(exporting::NetworkPath(exported.path, network));

  LY_ASSIGN_OR_RETURN(const auto staging, exporting::Staging::Beside(exported.path, *format));
  const bool converted = !format->made_from.empty();
  LY_RETURN_IF_ERROR(converted ? WriteConverted(job, exported.input_shape, staging)
                               : WriteNative(job, format->name, staging.model(), staging));
  if (options.verify && !format->runs_here)
    Warn(absl::StrCat("A ", format->name, " export cannot be verified here."));
  if ((options.verify || converted) && format->runs_here) {
    LY_ASSIGN_OR_RETURN(const Model theirs, OpenStaged(job, staging));
    LY_ASSIGN_OR_RETURN(exported.difference,
                        About(format->name, exporting::VerifyExport(model.loaded(), theirs.loaded(),
                                                                    exported.precision)));
  }
  LY_RETURN_IF_ERROR(staging.Publish(FurtherNetworks(parts)));
  return exported;
}

}  // namespace libreyolo
