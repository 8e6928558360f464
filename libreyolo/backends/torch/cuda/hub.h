// Deformable attention from a compiled kernel on the Hugging Face Hub. It is native code, so it is
// used only if LIBREYOLO_HUB_KERNELS=1, and only at one pinned revision.
#ifndef LIBREYOLO_BACKENDS_TORCH_CUDA_HUB_H_
#define LIBREYOLO_BACKENDS_TORCH_CUDA_HUB_H_

#include <ATen/core/Tensor.h>

#include <string>

#include "libreyolo/graph/graph.h"

namespace libreyolo::gpu {

// `build` names the Hub's folder for this LibTorch, such as "torch210-cxx11-cu130-x86_64-linux".
// It is fetched when it is first needed. Registering again forgets an earlier failure.
void RegisterHubDeform(std::string build, at::DeviceType device);

// As aten::Deform. Declines, with an undefined tensor, all but float32 on that device with as many
// points on each level, outside a trace. After any failure it warns once, and always declines.
at::Tensor HubDeform(const at::Tensor& value, const at::Tensor& locations,
                     const at::Tensor& weights, const graph::SampledLevels& levels);

}  // namespace libreyolo::gpu

#endif  // LIBREYOLO_BACKENDS_TORCH_CUDA_HUB_H_
