// The Trainer. This header needs no LibTorch.
#ifndef LIBREYOLO_TRAIN_TORCH_TRAINER_H_
#define LIBREYOLO_TRAIN_TORCH_TRAINER_H_

#include "libreyolo/train/trainer.h"

namespace libreyolo::train {

absl::StatusOr<std::unique_ptr<Trainer>> MakeTorchTrainer(TrainerOptions options);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_TORCH_TRAINER_H_
