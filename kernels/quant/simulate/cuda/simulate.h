// Every fake-quant operation, and its gradient, on arrays in GPU memory.
#ifndef KERNELS_QUANT_SIMULATE_CUDA_SIMULATE_H_
#define KERNELS_QUANT_SIMULATE_CUDA_SIMULATE_H_

#include "kernels/cuda/device.h"
#include "kernels/quant/simulate/simulate.h"

namespace libreyolo::kernels {

CudaSlot<quant::Simulation>& CudaSimulateSlot();

// Call it once.
void RegisterCudaSimulate();

}  // namespace libreyolo::kernels

#endif  // KERNELS_QUANT_SIMULATE_CUDA_SIMULATE_H_
