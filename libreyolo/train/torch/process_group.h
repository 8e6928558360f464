// The other processes of a run, through LibTorch's c10d.
#ifndef LIBREYOLO_TRAIN_TORCH_PROCESS_GROUP_H_
#define LIBREYOLO_TRAIN_TORCH_PROCESS_GROUP_H_

#include <ATen/core/Tensor.h>

#include <functional>

#include "libreyolo/train/world.h"

namespace libreyolo::train {

// Replaces a tensor by its sum over the processes. Throws if one of them is gone.
using AllReduce = std::function<void(const at::Tensor&)>;

// Waits for the others. Uses Gloo, or for tensors on a GPU NCCL. Throws if they cannot be reached.
AllReduce InitProcessGroup(const World& world, at::Device device);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_TORCH_PROCESS_GROUP_H_
