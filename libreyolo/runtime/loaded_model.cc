#include "libreyolo/runtime/loaded_model.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/backends/cpu/backend.h"
#include "libreyolo/base/cancel.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/models/families.h"
#include "libreyolo/options/predict_keys.h"
#include "libreyolo/runtime/runners.h"

namespace libreyolo {
namespace {

std::string Text(ImageSize size) { return absl::StrCat(size.height, "x", size.width); }

std::shared_ptr<const std::vector<std::string>> NamesOfResults(const ModelParts& parts) {
  const auto names = std::make_shared<std::vector<std::string>>(parts.info.names);
  if (parts.definition.spare_class) names->push_back(absl::StrCat("class_", names->size()));
  return names;
}

}  // namespace

absl::StatusOr<Backend> BackendNamed(std::string_view name) {
  if (name != "cpu") return FindBackend(name);
  return Backend(cpu::MakeExecutable);
}

ImageSize ModelParts::UsualSize(int network) const {
  return network == 0 ? info.input_size : definition.networks[network].usual_size;
}

graph::Graph ModelParts::Build(ImageSize size, int network) const {
  graph::Graph graph = definition.networks[network].build(size, graph::Mode::kInfer);
  if (!quantized.empty()) graph = WithQuantization(graph, quantized);
  return fused_attention ? WithFusedAttention(graph, *fused_attention) : std::move(graph);
}

Shape ModelParts::InputShape(ImageSize size, int network) const {
  const graph::Graph graph = Build(size, network);
  return ShapeForBatch(graph[graph.inputs()[0].node].dims, 1);
}

LoadedModel::LoadedModel(ModelParts parts, Executables exported)
    : ModelParts(std::move(parts)),
      names_(NamesOfResults(*this)),
      pool_(ThreadPool::Shared(info.threads)) {
  for (std::unique_ptr<Executable>& network : exported) sessions_.emplace_back(std::move(network));
  if (sessions_.size() >= definition.networks.size()) return;
  const Backend backend = BackendNamed(device.is_gpu() ? "cuda" : options.backend).value();
  while (sessions_.size() < definition.networks.size()) {
    const int network = static_cast<int>(sessions_.size());
    const auto build = [=, this](InputShapes inputs) {
      return Build({static_cast<int>(inputs[0][2]), static_cast<int>(inputs[0][3])}, network);
    };
    sessions_.emplace_back(
        backend({build, parameters, info.threads, options.half, device, options.bf16,
                 manifest.finalized, network == 0 ? shared_layers : nullptr}));
  }
}

absl::StatusOr<ImageSize> LoadedModel::InputSize(const PredictOptions& options) const {
  LY_RETURN_IF_ERROR(CheckOptions(options, static_cast<int>(names_->size())));
  if (!options.prompts.empty() && !info.takes_prompts)
    return Invalid(info.family, " takes no points or boxes as prompts. Use mobilesam.");
  const ImageSize asked =
                      options.imgsz.value_or(definition.default_size.value_or(checkpoint.imgsz)),
                  size = definition.Allowed(asked);
  LY_RETURN_IF_ERROR(CheckCanvas(definition, info.family, asked));
  if (exported() && !foreign && size != info.input_size) {
    return Invalid("imgsz is ", Text(asked), ", but this file was exported for ",
                   Text(info.input_size), ". Export it again at that size.");
  }
  if (size != asked && !definition.canvas && last_rounded_.exchange(asked) != asked) {
    Warn(absl::StrCat("imgsz ", Text(asked), " is not a size that ", info.family, " allows; using ",
                      Text(size), "."));
  }
  return size;
}

RunContext LoadedModel::ContextAt(ImageSize size) const {
  return {parameters, definition.preprocessing, pool_, size, exported()};
}

Results LoadedModel::EmptyResults(ImageSize image) const {
  return {.original_size = image, .names = names_, .task = NameOf(task->id)};
}

absl::StatusOr<Results> LoadedModel::Predict(const ImageView& image,
                                             const PredictOptions& options) const {
  LY_ASSIGN_OR_RETURN(const ImageSize size, InputSize(options));
  LY_RETURN_IF_ERROR(ValidateImage(image));
  const ScopedCancel cancel(options.cancel);
  if (awaits_classes()) {
    LY_ASSIGN_OR_RETURN(const Model prompted, WithOwnClasses());
    return prompted.Predict(image, options);
  }
  Results results = EmptyResults(image.size());
  if (decodes_on_gpu()) {
    const absl::Status status = DetectOnGpu({&image, 1}, size, options, {&results, 1});
    if (status.ok()) return results;
    if (!absl::IsUnimplemented(status)) return status;
  }
  LY_RETURN_IF_ERROR(WithRunner(size, results.speed, [&](Runner& runner) {
    return definition.predict(runner, image, options, results);
  }));
  return results;
}

absl::StatusOr<Results> LoadedModel::Predict(Runner& runner, const ImageView& image,
                                             const PredictOptions& options) const {
  Results results = EmptyResults(image.size());
  LY_RETURN_IF_ERROR(Guarded([&] { return definition.predict(runner, image, options, results); }));
  return results;
}

absl::Status LoadedModel::Use(int network, ImageSize size, SessionCache::User use,
                              int batch) const {
  LY_RETURN_IF_ERROR(ScopedCancel::Check());
  // Every family builds a network from a height and a width, even one that takes tokens.
  const int64_t shape[] = {batch, 3, size.height, size.width};
  const std::span<const int64_t> inputs[] = {shape};
  return Guarded([&] { return sessions_[network].Use(inputs, pool_, use); });
}

absl::Status LoadedModel::WithRunner(ImageSize size, Speed& speed,
                                     absl::FunctionRef<absl::Status(Runner&)> work) const {
  SessionRunner runner(*this, size);
  const absl::Status status = Guarded([&] { return work(runner); });
  for (const auto stage : {&Speed::preprocess_ms, &Speed::forward_ms, &Speed::postprocess_ms})
    speed.*stage += runner.speed().*stage;
  return NameInError(status);
}

absl::Status LoadedModel::NameInError(const absl::Status& status) const {
  if (status.ok()) return status;  // A warm prediction must not allocate for the name.
  return About(info.path.empty() ? "model" : info.path.string(), status);
}

}  // namespace libreyolo
