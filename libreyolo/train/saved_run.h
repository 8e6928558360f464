// The keys that make a checkpoint a trainer's, as the schema and PyTorch's optimisers have them.
#ifndef LIBREYOLO_TRAIN_SAVED_RUN_H_
#define LIBREYOLO_TRAIN_SAVED_RUN_H_

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/train/trainable_model.h"

namespace libreyolo::train {

struct Progress {
  int epochs = 0;         // That are complete.
  int64_t next_step = 0;  // Within the next epoch. Python ignores it, and repeats that epoch.
  int64_t ema_updates = 0;
  double loss = 0;
  int best_epoch = 0;  // From 1; 0 for none.
  double best_map50 = 0, best_score = 0;
  std::string metric;  // The name of the score, as in "metrics/mAP50-95".

  static Progress Before(TaskId task);
  // Fails if these are not the extras of a trainer's checkpoint.
  static absl::StatusOr<Progress> Of(const PyDict& extras, TaskId task);
};

bool IsTrainerKey(std::string_view key);

// The averaged weights if there are any, and otherwise the current ones, with all that a checkpoint
// holds. Fails with Aborted if a weight is not finite.
absl::StatusOr<StateDict> PublishedWeights(const TrainableModel& trainable, const Trainer& trainer,
                                           const TrainSettings& settings);

// Fails in the same way.
absl::StatusOr<Checkpoint> SaveRun(const TrainableModel& trainable, const Trainer& trainer,
                                   const TrainSettings& settings, const Progress& progress,
                                   double lr);

// Warns, and leaves the moments at zero, if `saved` is for other parameters or another optimiser.
absl::Status RestoreOptimizer(const PyValue& saved, const TrainableModel& trainable,
                              const TrainSettings& settings, Trainer& trainer);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_SAVED_RUN_H_
