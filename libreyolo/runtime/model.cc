// The public Model, as far as it predicts. loader/ opens one, and prompts.cc prompts it.
#include "libreyolo/model.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {

const ModelInfo& Model::info() const { return loaded_->info; }

absl::StatusOr<ImageSize> Model::InputSize(const PredictOptions& options) const {
  return loaded_->InputSize(options);
}

absl::StatusOr<Results> Model::Predict(const ImageView& image,
                                       const PredictOptions& options) const {
  return loaded_->Predict(image, options);
}

absl::StatusOr<Results> Model::Predict(const std::filesystem::path& image,
                                       const PredictOptions& options) const {
  LY_ASSIGN_OR_RETURN(const Image pixels, ReadImage(image));
  return Predict(pixels, options);
}

absl::StatusOr<std::vector<Results>> Model::PredictBatch(std::span<const ImageView> images,
                                                         const PredictOptions& options) const {
  return loaded_->PredictBatch(images, options);
}

absl::StatusOr<std::vector<LayerProfile>> ProfileSteps(Session& session, ThreadPool& pool, int runs,
                                                       absl::FunctionRef<absl::Status()> fill) {
  std::vector<double> step_ms(session.steps().size());
  std::vector<std::vector<double>> samples(step_ms.size());
  for (int run = 0; run < runs; ++run) {
    LY_RETURN_IF_ERROR(fill());
    LY_RETURN_IF_ERROR(session.Run(pool, step_ms));
    for (size_t i = 0; i < step_ms.size(); ++i) samples[i].push_back(step_ms[i]);
  }
  std::vector<LayerProfile> layers;
  for (const StepInfo& step : session.steps()) {
    layers.push_back({step.name, std::string(step.kernel), step.output_shape, step.flops,
                      Median(samples[layers.size()]), std::string(step.output_type), step.tasks});
  }
  return layers;
}

absl::StatusOr<std::vector<LayerProfile>> Model::Profile(const ImageView& image, int runs,
                                                         const PredictOptions& options) const {
  if (runs < 1) return Invalid("runs is ", runs, ". Use 1 or more.");
  LY_ASSIGN_OR_RETURN(const ImageSize size, InputSize(options));
  LY_RETURN_IF_ERROR(ValidateImage(image));
  if (loaded_->awaits_classes()) {
    LY_ASSIGN_OR_RETURN(const Model prompted, loaded_->WithOwnClasses());
    return prompted.Profile(image, runs, options);
  }
  std::vector<LayerProfile> layers;
  ThreadPool& pool = loaded_->pool();
  LY_RETURN_IF_ERROR(loaded_->Use(0, size, [&](Session& session) {
    if (session.steps().empty())
      return Invalid("the ", info().backend,
                     " back end cannot time layers. Use a checkpoint on the cpu back end.");
    LY_ASSIGN_OR_RETURN(layers, ProfileSteps(session, pool, runs, [&] {
                          Preprocess(image, loaded_->definition.preprocessing, size,
                                     session.inputs()[0].floats(), pool);
                          return absl::OkStatus();
                        }));
    return absl::OkStatus();
  }));
  return layers;
}

int SetFusedAttention(Model& model, bool enabled) {
  ModelParts parts = model.loaded();
  if (parts.exported()) return 0;
  parts.fused_attention = enabled;
  int count = 0;
  for (int i = 0; i < std::ssize(parts.definition.networks); ++i) {
    const graph::Graph graph = parts.Build(parts.UsualSize(i), i);
    for (graph::NodeId id = 0; id < graph.size(); ++id)
      count += graph[id].op == graph::Op::kAttention;
  }
  if (count > 0) model = MakeModel(std::move(parts));
  return count;
}

}  // namespace libreyolo
