// Deformable attention on arrays in GPU memory.
#ifndef KERNELS_DEFORM_CUDA_DEFORM_H_
#define KERNELS_DEFORM_CUDA_DEFORM_H_

#include <cuda_runtime_api.h>

#include "absl/status/status.h"
#include "kernels/cuda/device.h"
#include "kernels/deform/deform.h"

namespace libreyolo::kernels {

CudaSlot<DeformArgs>& CudaDeformSlot();
CudaSlot<DeformBackwardArgs>& CudaDeformBackwardSlot();

// Call it once. The kernels are named "cuda". The value gradient is summed with atomics, so its
// last bits vary from run to run.
void RegisterCudaDeform();

}  // namespace libreyolo::kernels

#endif  // KERNELS_DEFORM_CUDA_DEFORM_H_
