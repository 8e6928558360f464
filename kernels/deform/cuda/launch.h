#ifndef KERNELS_DEFORM_CUDA_LAUNCH_H_
#define KERNELS_DEFORM_CUDA_LAUNCH_H_

#include <cuda_runtime_api.h>

#include "kernels/deform/cuda/threads.h"

namespace libreyolo::kernels::cuda {

// Queues the kernels and returns without waiting for them.
cudaError_t Launch(ForwardPass, const DeformProblem& problem, cudaStream_t stream);
cudaError_t Launch(BackwardPass, const DeformProblem& problem, cudaStream_t stream);

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_DEFORM_CUDA_LAUNCH_H_
