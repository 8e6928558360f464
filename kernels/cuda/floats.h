// Arrays of fp32, fp16 or bfloat16, which kernels read and write as fp32.
#ifndef KERNELS_CUDA_FLOATS_H_
#define KERNELS_CUDA_FLOATS_H_

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace libreyolo::kernels::cuda {

enum class FloatType { k32, k16, kBFloat16 };

inline long BytesOf(FloatType type) { return type == FloatType::k32 ? 4 : 2; }

#ifdef __CUDACC__

__host__ __device__ inline float Load(const void* values, FloatType type, long i) {
  if (type == FloatType::k32) return static_cast<const float*>(values)[i];
  return type == FloatType::k16 ? __half2float(static_cast<const __half*>(values)[i])
                                : __bfloat162float(static_cast<const __nv_bfloat16*>(values)[i]);
}

__host__ __device__ inline void Store(float value, void* values, FloatType type, long i) {
  if (type == FloatType::k32) static_cast<float*>(values)[i] = value;
  if (type == FloatType::k16) static_cast<__half*>(values)[i] = __float2half_rn(value);
  if (type == FloatType::kBFloat16)
    static_cast<__nv_bfloat16*>(values)[i] = __float2bfloat16_rn(value);
}

#endif

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_CUDA_FLOATS_H_
