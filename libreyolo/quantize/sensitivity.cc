#include "libreyolo/quantize/sensitivity.h"

#include <algorithm>
#include <span>
#include <utility>

#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo::quantize {
namespace {

// Without suppression, whose ties would drown small differences.
absl::StatusOr<Results> Probe(const Model& model, const TrialImage& trial, int max_det) {
  PredictOptions options = OptionsFor(model.loaded(), trial);
  options.conf = 0.005;
  options.iou = 1;
  options.max_det = max_det;
  return model.Predict(trial.image, options);
}

struct RankedModule {
  double sensitivity = 0;
  std::string name;

  friend auto operator<=>(const RankedModule&, const RankedModule&) = default;
};

}  // namespace

absl::Status ProbeSet::Add(const Model& float_model, TrialImage image) {
  LY_ASSIGN_OR_RETURN(Results results, Probe(float_model, image, 30));
  if (!float_model.loaded().task->distance(results, results).ok()) return absl::OkStatus();
  images_.push_back(std::move(image));
  wanted_.push_back(std::move(results));
  return absl::OkStatus();
}

absl::StatusOr<double> ProbeSet::SimilarityOf(const Model& model) const {
  std::vector<absl::StatusOr<Results>> got(images_.size());
  model.loaded().pool().ParallelFor(size(),
                                    [&](int64_t i) { got[i] = Probe(model, images_[i], 300); });
  double sum = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (absl::IsDataLoss(got[i].status())) return 0;
    LY_RETURN_IF_ERROR(got[i].status());
    LY_ASSIGN_OR_RETURN(const Distance distance,
                        model.loaded().task->distance(wanted_[i], *got[i]));
    sum += distance.similarity;
  }
  return sum / size();
}

absl::StatusOr<std::vector<std::string>> SensitiveModules(
    const Model& float_model, const graph::QuantizedModules& packed, const ProbeSet& probes,
    absl::FunctionRef<absl::StatusOr<bool>(const Model&)> within_tolerance) {
  const auto with_quantized = [&](std::span<const RankedModule> modules) {
    ModelParts parts = float_model.loaded();
    for (const RankedModule& module : modules)
      parts.quantized[module.name] = packed.at(module.name);
    return MakeModel(std::move(parts));
  };
  std::vector<RankedModule> ranked;
  for (const auto& [name, module] : packed) ranked.push_back({0, name});
  std::vector<std::string> kept;
  LY_ASSIGN_OR_RETURN(const bool all_fit, within_tolerance(with_quantized(ranked)));
  if (all_fit) return kept;

  if (probes.size() > 0) {
    ProgressBar bar("Measuring sensitivity", std::ssize(ranked));
    for (RankedModule& module : ranked) {
      LY_ASSIGN_OR_RETURN(const double similarity,
                          probes.SimilarityOf(with_quantized({&module, 1})));
      module.sensitivity = 1 - similarity;
      bar.Advance();
    }
  }
  std::ranges::sort(ranked);
  size_t good = 1;
  size_t bad = ranked.size();
  while (bad - good > 1) {
    const size_t middle = (good + bad) / 2;
    LY_ASSIGN_OR_RETURN(const bool fits,
                        within_tolerance(with_quantized(std::span(ranked).first(middle))));
    if (fits) {
      good = middle;
    } else {
      bad = middle;
    }
  }
  for (size_t i = ranked.size(); i-- > good;) kept.push_back(ranked[i].name);
  return kept;
}

}  // namespace libreyolo::quantize
