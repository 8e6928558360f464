// A folded graph, rewritten for a GPU: fewer kernels, and products in half precision.
#ifndef LIBREYOLO_BACKENDS_TORCH_CUDA_NETWORK_H_
#define LIBREYOLO_BACKENDS_TORCH_CUDA_NETWORK_H_

#include "libreyolo/backends/backend.h"
#include "libreyolo/backends/torch/cuda/accelerator.h"
#include "libreyolo/backends/torch/interpreter.h"

namespace libreyolo::gpu {

// Uploads the weights on the current stream. `accelerator` must outlive the result.
aten::Interpreter MakeNetwork(const NetworkSource& source, InputShapes inputs,
                              const Accelerator& accelerator);

}  // namespace libreyolo::gpu

#endif  // LIBREYOLO_BACKENDS_TORCH_CUDA_NETWORK_H_
