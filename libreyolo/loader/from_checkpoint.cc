#include "libreyolo/loader/from_checkpoint.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/builtin.h"
#include "libreyolo/backends/cpu/backend.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/models/families.h"
#include "libreyolo/tasks/tasks.h"

namespace libreyolo {
namespace {

// Extra tensors often mean that the file's "size" names a smaller model than the one trained.
void WarnAboutExtraTensors(const ModelParts& parts) {
  const ModelInfo& info = parts.info;
  std::set<std::string_view> aliases;
  for (const quantize::Module& module : parts.modules) {
    aliases.insert(module.weight.name);
    aliases.insert(module.weight.aliases.begin(), module.weight.aliases.end());
  }
  std::vector<std::string_view> extra;
  for (const auto& [name, tensor] : parts.checkpoint.tensors) {
    if (parts.quantized.contains(name.substr(0, name.rfind('.'))) || aliases.contains(name))
      continue;
    if (!parts.parameters.Find(name) && !parts.definition.IsUnused(name)) extra.push_back(name);
  }
  if (extra.empty()) return;
  Warn(absl::StrCat(info.path.string(), info.path.empty() ? "" : ": ", "ignoring ", extra.size(),
                    " tensor(s) that ", info.family, "-", info.size, " does not have, such as \"",
                    extra[0], "\"."));
}

// Takes the quantized weights out of `declarations`.
absl::Status ReadQuantization(ModelParts& parts, graph::Declarations& declarations) {
  const PyValue& stated = parts.checkpoint.extras["quant"];
  const quant::Policy policy = parts.definition.quantization.value_or(quant::Policy());
  LY_ASSIGN_OR_RETURN(parts.manifest,
                      About("its quant manifest", quantize::ParseManifest(stated, policy)));
  if (parts.manifest.recipe->smoothed()) {
    parts.modules = quantize::SmoothedModules(declarations, parts.checkpoint.tensors);
  } else {
    LY_ASSIGN_OR_RETURN(parts.modules,
                        About("its quant manifest", Select(declarations, parts.manifest, policy)));
  }
  LY_ASSIGN_OR_RETURN(parts.quantized,
                      ReadModules(parts.manifest, parts.modules, parts.checkpoint.tensors));
  if (const auto* count = stated["module_count"].As<int64_t>();
      count && *count != std::ssize(parts.modules)) {
    Warn(absl::StrCat("The quant manifest counts ", *count, " modules, but selects ",
                      parts.modules.size(), "."));
  }
  std::set<std::string_view> packed;
  for (const quantize::Module& module : parts.modules) {
    if (module.packed) packed.insert(module.weight.name);
  }
  std::erase_if(declarations.parameters,
                [&](const graph::Parameter& parameter) { return packed.contains(parameter.name); });
  parts.info.recipe = parts.manifest.recipe->name;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ModelParts> DescribeModel(Checkpoint checkpoint, const std::filesystem::path& path,
                                         const LoadOptions& options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    return absl::InvalidArgumentError(absl::StrCat("threads is ", options.threads, ". Use 1 to ",
                                                   kMaxThreads, ", or 0 for every core."));
  }
  if (options.backend != kOnnxRuntime) {
    LY_RETURN_IF_ERROR(BackendNamed(options.backend).status());
  } else if (!checkpoint.tensors.empty()) {
    return Invalid("the onnxruntime back end runs only ONNX files. Export it first, or use cpu.");
  }
  const ForeignOptions& keys = options.foreign;
  if (!(keys.layout + keys.fit + keys.channels + keys.normalize).empty() || keys.pad ||
      !keys.names.empty()) {
    return Invalid(
        "layout, fit, channels, normalize, pad and class_names are for ONNX files from "
        "other trainers. This file states its own, so leave them out.");
  }
  LY_ASSIGN_OR_RETURN(const Device device, FindDevice(options.device));
  if (device.is_gpu() && checkpoint.tensors.empty())
    return absl::InvalidArgumentError("an exported file runs on the CPU. Load its .pt file.");
  const bool half_on_cpu = options.half && !device.is_gpu();
  if (half_on_cpu && options.backend != "cpu" && !checkpoint.tensors.empty()) {
    Warn("half applies to checkpoints on the cpu back end; this model runs as it is.");
  } else if (half_on_cpu && !kernels::MultipliesBf16() && checkpoint.extras["quant"].is_none()) {
    Warn(
        "half needs bfloat16 or fp16 products that are faster than fp32, as with Intel's AMX, "
        "AMD's "
        "Zen 4 and later, or Armv8.2; the model runs in fp32.");
  }
  if (!options.task.empty()) {
    const TaskName* task = FindTask(options.task);
    if (!task)
      return Invalid("there is no task '", options.task,
                     "'. `libreyolo models` lists each family's.");
    // A head for dense maps had an input size of its own.
    if (TaskIdOf(checkpoint.task) == TaskId::kSemantic && task->id == TaskId::kEmbed)
      checkpoint.imgsz = {224, 224};
    checkpoint.task = task->name;
  }
  LY_ASSIGN_OR_RETURN(models::Definition definition, models::Define(checkpoint));
  ModelInfo info = {
      .path = path,
      .family = checkpoint.family,
      .size = checkpoint.size,
      .task = checkpoint.task,
      .input_size = definition.Allowed(definition.default_size.value_or(checkpoint.imgsz)),
      .names = checkpoint.names,
      .threads = options.threads ? options.threads : DefaultThreadCount(),
      .backend = device.is_gpu() ? "torch" : options.backend,
      .device = device.Name(),
      .takes_classes = definition.text && definition.text->set_classes,
      .takes_prompts = definition.encode != nullptr,
      .conf = definition.conf};
  const Task& task = TaskOf(TaskIdOf(checkpoint.task));
  return ModelParts{
      std::move(checkpoint), std::move(definition), &task, std::move(info), options, device};
}

absl::StatusOr<Model> ModelFromCheckpoint(Checkpoint checkpoint, const std::filesystem::path& path,
                                          const LoadOptions& options) {
  LY_ASSIGN_OR_RETURN(ModelParts parts, DescribeModel(std::move(checkpoint), path, options));
  graph::Declarations all;
  for (int i = 0; i < std::ssize(parts.definition.networks); ++i) {
    const graph::Graph graph = parts.Build(parts.UsualSize(i), i);
    std::ranges::copy(graph.declarations().parameters, std::back_inserter(all.parameters));
    std::ranges::copy(graph.declarations().modules, std::back_inserter(all.modules));
  }
  graph::Declarations floats = all;
  if (!parts.checkpoint.extras["quant"].is_none())
    LY_RETURN_IF_ERROR(ReadQuantization(parts, floats));
  LY_ASSIGN_OR_RETURN(parts.parameters, LoadParameters(floats, parts.checkpoint.tensors));
  const auto [trained, frozen] = CountParameters(all);
  parts.info.parameters = trained + frozen;
  parts.info.trainable_parameters = trained;
  parts.info.layers = std::ssize(all.modules);
  WarnAboutExtraTensors(parts);
  if (parts.definition.text) LY_RETURN_IF_ERROR(AttachTokenizer(parts));
  if (parts.info.takes_classes) parts.shared_layers = cpu::NewPackedLayers();
  return MakeModel(std::move(parts));
}

}  // namespace libreyolo
