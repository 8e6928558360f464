// Our own kernels as differentiable ATen functions.
#ifndef LIBREYOLO_BACKENDS_TORCH_FUNCTIONS_H_
#define LIBREYOLO_BACKENDS_TORCH_FUNCTIONS_H_

#include <ATen/core/Tensor.h>

#include "libreyolo/graph/graph.h"

namespace libreyolo::aten {

// Shapes are as for graph::Deform. Takes float32 or float64 on the CPU.
at::Tensor Deform(const at::Tensor& value, const at::Tensor& locations, const at::Tensor& weights,
                  const graph::SampledLevels& levels);

// Along the last axis of a float32 tensor on the CPU, with a straight-through gradient.
at::Tensor FakeQuant(const at::Tensor& x, const quant::Quantizer& quantizer);

}  // namespace libreyolo::aten

#endif  // LIBREYOLO_BACKENDS_TORCH_FUNCTIONS_H_
