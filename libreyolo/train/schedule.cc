#include "libreyolo/train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace libreyolo::train {
namespace {

constexpr int kStepEpochs = 100;  // After so many, the step schedule drops to a tenth.

// Each phase is capped at a share of the run, so that a short one has them all.
void ShapeAsDeimV2(int64_t flat_steps, int64_t plain_steps, Schedule& schedule) {
  const int64_t all = schedule.decay_end;
  schedule.quadratic_rise = true;
  schedule.warmup_end = std::min(schedule.warmup_end, all / 10);
  schedule.decay_end = all - std::min(plain_steps, all / 5);
  schedule.decay_start =
      std::max(schedule.warmup_end,
               std::min(flat_steps, schedule.decay_end - std::max<int64_t>(1, all * 3 / 10)));
}

}  // namespace

Schedule Schedule::Of(const Recipe& recipe, const TrainSettings& settings, int64_t epoch_steps) {
  const auto warmup_end =
      static_cast<int64_t>(settings.warmup_epochs * static_cast<double>(epoch_steps));
  const int64_t plain_steps = settings.no_aug_epochs * epoch_steps;
  const std::string& name = settings.scheduler;
  Schedule schedule = {settings.lr0,
                       std::min(settings.warmup_lr_start, settings.lr0),
                       settings.lr0 * settings.min_lr_ratio,
                       warmup_end,
                       warmup_end,
                       settings.epochs * epoch_steps};
  if (name == "yoloxwarmcos") {
    schedule.decay_end -= plain_steps;
    schedule.quadratic_rise = true;
  } else if (name == "linear") {
    schedule.linear_fall = true;
  } else if (name == "flat_cosine" && recipe.flat_epochs > 0) {
    ShapeAsDeimV2(recipe.flat_epochs * epoch_steps, plain_steps, schedule);
  } else if (name == "flat_cosine") {
    schedule.decay_start = std::max(warmup_end, schedule.decay_end - plain_steps);
  } else if (name == "constant") {
    schedule.last = settings.lr0;
  } else if (name == "step") {
    schedule.last = settings.lr0 / 10;
    schedule.decay_start = schedule.decay_end = kStepEpochs * epoch_steps;
  }
  return schedule;
}

double Schedule::At(int64_t step) const {
  const auto share = [&](int64_t from, int64_t to) {
    return static_cast<double>(step - from) / static_cast<double>(to - from);
  };
  if (warmup_end > 0 && step <= warmup_end)
    return std::lerp(first, lr0, std::pow(share(0, warmup_end), quadratic_rise ? 2 : 1));
  if (step >= decay_end) return last;
  if (step <= decay_start) return lr0;
  const double done = share(decay_start, decay_end);
  return std::lerp(lr0, last, linear_fall ? done : (1 - std::cos(std::numbers::pi * done)) / 2);
}

void FitToRun(TrainSettings& settings) {
  // Trained weights suffer from a sudden rise, and mosaics pay only over many epochs. So both
  // phases stay long, and they may overlap.
  settings.warmup_epochs = std::min(settings.warmup_epochs, settings.epochs * 4 / 5.0);
  settings.no_aug_epochs = std::min(settings.no_aug_epochs, (2 * settings.epochs + 2) / 3);
}

}  // namespace libreyolo::train
