// What a loaded Model holds. Private to //libreyolo.
#ifndef LIBREYOLO_MODEL_STATE_H_
#define LIBREYOLO_MODEL_STATE_H_

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "libreyolo/backends/cpu/plan_cache.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/model.h"
#include "libreyolo/models/family.h"

namespace libreyolo {

struct Model::State {
  // Checks the weights against their family's declarations. `path` may be empty.
  static absl::StatusOr<std::shared_ptr<const State>> Make(Checkpoint checkpoint,
                                                           const std::filesystem::path& path,
                                                           const LoadOptions& options);

  State(Checkpoint checkpoint, models::Definition definition, StateDict parameters, ModelInfo info);

  // Checks the options too.
  absl::StatusOr<ImageSize> InputSize(const PredictOptions& options) const;

  // `step_ms` is as for Plan::Run.
  absl::StatusOr<Results> Run(cpu::Plan& plan, const ImageView& image,
                              const PredictOptions& options, std::span<double> step_ms = {}) const;

  const Checkpoint checkpoint;
  const models::Definition definition;
  const ModelInfo info;
  const std::shared_ptr<const std::vector<std::string>> names;
  mutable ThreadPool pool;
  mutable cpu::PlanCache plans;
  mutable std::atomic<ImageSize> last_rounded;  // Warned about already.
};

}  // namespace libreyolo

#endif  // LIBREYOLO_MODEL_STATE_H_
