// Whole predictions on a GPU: pixels go up, one captured graph runs, and detections come down.
#ifndef LIBREYOLO_BACKENDS_TORCH_CUDA_EXECUTABLE_H_
#define LIBREYOLO_BACKENDS_TORCH_CUDA_EXECUTABLE_H_

#include "libreyolo/backends/backend.h"
#include "libreyolo/backends/torch/cuda/accelerator.h"

namespace libreyolo::gpu {

// Each thread that predicts at once gets a stream and a graph, so that one's copies overlap
// another's kernels.
std::unique_ptr<Executable> MakeExecutable(NetworkSource source,
                                           std::function<Accelerator()> accelerator);

}  // namespace libreyolo::gpu

#endif  // LIBREYOLO_BACKENDS_TORCH_CUDA_EXECUTABLE_H_
