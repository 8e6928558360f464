// The learning rate at each step of a run.
#ifndef LIBREYOLO_TRAIN_SCHEDULE_H_
#define LIBREYOLO_TRAIN_SCHEDULE_H_

#include <cstdint>
#include <string_view>

#include "libreyolo/train/recipe.h"

namespace libreyolo::train {

// Python LibreYOLO's names. The last two are other names for cos.
inline constexpr std::string_view kSchedulers[] = {
    "yoloxwarmcos", "linear", "cos", "flat_cosine", "constant", "step", "cosine", "warmcos"};

// The learning rate rises, stays, falls and stays again.
struct Schedule {
  static Schedule Of(const Recipe& recipe, const TrainSettings& settings, int64_t epoch_steps);
  double At(int64_t step) const;

  double lr0, first, last;
  int64_t warmup_end, decay_start, decay_end;  // Steps.
  bool quadratic_rise = false, linear_fall = false;
};

// A family's warm-up and plain last epochs suit a run of hundreds of epochs, and would fill a short
// one. This caps each at a share of the run.
void FitToRun(TrainSettings& settings);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_SCHEDULE_H_
