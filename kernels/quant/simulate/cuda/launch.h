// Queues a simulation on arrays in GPU memory.
#ifndef KERNELS_QUANT_SIMULATE_CUDA_LAUNCH_H_
#define KERNELS_QUANT_SIMULATE_CUDA_LAUNCH_H_

#include <cuda_runtime_api.h>

#include "quant/arithmetic.h"

namespace libreyolo::kernels::cuda {

// `amax` points to a zero, and is used if the quantizer needs that of the whole input.
cudaError_t LaunchSimulation(quant::Simulation job, float* amax, cudaStream_t stream);

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_QUANT_SIMULATE_CUDA_LAUNCH_H_
