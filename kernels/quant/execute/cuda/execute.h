// Unpacking, and linear layers in fp8, on arrays in GPU memory.
#ifndef KERNELS_QUANT_EXECUTE_CUDA_EXECUTE_H_
#define KERNELS_QUANT_EXECUTE_CUDA_EXECUTE_H_

#include "kernels/cuda/device.h"
#include "kernels/quant/execute/cuda/parity.h"

namespace libreyolo::kernels {

CudaSlot<cuda::Unpacking>& CudaUnpackSlot();
CudaSlot<cuda::Fp8Cast>& Fp8CastSlot();
CudaSlot<cuda::Fp8Epilogue>& Fp8EpilogueSlot();
// On cuBLASLt. They need capability 8.9, and decline unless 16 divides the depth and the columns.
CudaSlot<cuda::Fp8Gemm>& Fp8GemmSlot();
CudaSlot<cuda::Fp8Gemm>& Fp8GemmTensorwiseSlot();

// Call it once.
void RegisterCudaExecute();

}  // namespace libreyolo::kernels

#endif  // KERNELS_QUANT_EXECUTE_CUDA_EXECUTE_H_
