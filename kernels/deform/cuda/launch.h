#ifndef KERNELS_DEFORM_CUDA_LAUNCH_H_
#define KERNELS_DEFORM_CUDA_LAUNCH_H_

#include <cuda_runtime_api.h>

#include "kernels/cuda/floats.h"
#include "kernels/deform/cuda/threads.h"

namespace libreyolo::kernels::cuda {

// Queues the kernels and returns without waiting for them.
cudaError_t Launch(ForwardPass, const DeformProblem& problem, cudaStream_t stream);
cudaError_t Launch(BackwardPass, const DeformProblem& problem, cudaStream_t stream);

// Forward, with dense values and outputs of any type. Locations, weights and sums are fp32.
struct NarrowDeform {
  DeformProblem problem;  // Its value and output are not used.
  FloatType type;
  const void* value;
  void* output;
};
cudaError_t Launch(const NarrowDeform& job, cudaStream_t stream);

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_DEFORM_CUDA_LAUNCH_H_
