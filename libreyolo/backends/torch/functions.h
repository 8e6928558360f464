// Our own kernels as differentiable ATen functions.
#ifndef LIBREYOLO_BACKENDS_TORCH_FUNCTIONS_H_
#define LIBREYOLO_BACKENDS_TORCH_FUNCTIONS_H_

#include <ATen/core/Tensor.h>

#include "kernels/common/activation.h"
#include "kernels/deform/deform.h"
#include "libreyolo/graph/graph.h"
#include "quant/arithmetic.h"

namespace libreyolo::aten {

// Shapes are as for graph::Deform. Computes in float32, or on the CPU in float64 if given that.
at::Tensor Deform(const at::Tensor& value, const at::Tensor& locations, const at::Tensor& weights,
                  const graph::SampledLevels& levels);

// Along the last axis, in float32, with a straight-through gradient.
at::Tensor FakeQuant(const at::Tensor& x, const graph::FakeQuantOptions& options);

// A BatchNorm in training and its activation, for float32 on the CPU. The operands are its node's.
at::Tensor NormalizeBatch(const std::vector<at::Tensor>& operands, graph::BatchNormOptions options,
                          kernels::Activation activation);

// What a CUDA build adds. Kernels go on the current stream. If one returns false, the CPU stands
// in.
struct GpuFunctions {
  bool (*deform)(const kernels::DeformArgs&);
  bool (*deform_backward)(const kernels::DeformBackwardArgs&);
  bool (*simulate)(const quant::Simulation&);
  decltype(Deform)* provided_deform;  // Is asked first, and declines with an undefined tensor.
};
// Call it before any model is loaded.
void RegisterGpuFunctions(const GpuFunctions& functions);

}  // namespace libreyolo::aten

#endif  // LIBREYOLO_BACKENDS_TORCH_FUNCTIONS_H_
