// Our deformable attention kernel as a differentiable ATen function.
#ifndef LIBREYOLO_BACKENDS_TORCH_DEFORM_H_
#define LIBREYOLO_BACKENDS_TORCH_DEFORM_H_

#include <ATen/core/Tensor.h>

#include "libreyolo/graph/graph.h"

namespace libreyolo::aten {

// Shapes are as for graph::Deform. Takes float32 or float64 on the CPU.
at::Tensor Deform(const at::Tensor& value, const at::Tensor& locations, const at::Tensor& weights,
                  const graph::SampledLevels& levels);

}  // namespace libreyolo::aten

#endif  // LIBREYOLO_BACKENDS_TORCH_DEFORM_H_
