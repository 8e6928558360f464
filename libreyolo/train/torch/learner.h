// The Learner. This header needs no LibTorch.
#ifndef LIBREYOLO_TRAIN_TORCH_LEARNER_H_
#define LIBREYOLO_TRAIN_TORCH_LEARNER_H_

#include "libreyolo/train/learner.h"

namespace libreyolo::train {

absl::StatusOr<std::unique_ptr<Learner>> MakeTorchLearner(LearnerOptions options);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_TORCH_LEARNER_H_
