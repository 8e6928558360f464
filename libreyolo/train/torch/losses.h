// The families' losses, on the outputs of a graph in training mode.
#ifndef LIBREYOLO_TRAIN_TORCH_LOSSES_H_
#define LIBREYOLO_TRAIN_TORCH_LOSSES_H_

#include <ATen/core/Tensor.h>

#include <map>

#include "libreyolo/train/trainer.h"

namespace libreyolo::train {

using Terms = std::map<std::string, at::Tensor>;

struct LossInputs {
  const std::map<std::string, at::Tensor>& outputs;  // Finite, in full precision.
  const StepInput& step_input;
  const TrainerOptions& options;
  // What a sum over `count` items is divided by: their mean over the processes, and at least 1.
  absl::FunctionRef<double(double count)> normalizer;
};

// The loss that the recipe names.
Terms ComputeLoss(const LossInputs& inputs);

namespace loss {

// One for each Loss::Kind.
Terms SimOta(const LossInputs& in);
Terms TaskAligned(const LossInputs& in);
Terms AlignedFocal(const LossInputs& in);
Terms Queries(const LossInputs& in);
Terms QueryGroups(const LossInputs& in);
Terms SoftmaxQueries(const LossInputs& in);
Terms ImageClasses(const LossInputs& in);
Terms PixelClasses(const LossInputs& in);

}  // namespace loss

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_TORCH_LOSSES_H_
