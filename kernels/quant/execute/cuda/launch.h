// Queues the elementwise kernels for quantized weights. Arrays are dense, in GPU memory.
#ifndef KERNELS_QUANT_EXECUTE_CUDA_LAUNCH_H_
#define KERNELS_QUANT_EXECUTE_CUDA_LAUNCH_H_

#include <cuda_runtime_api.h>

#include "quant/arithmetic.h"

namespace libreyolo::kernels::cuda {

// As in quant::PackedWeight, of two or four bits.
struct Unpacking {
  quant::Quantizer quantizer;
  long rows, columns;
  const unsigned char* codes;
  const float* factors;
  float* output;
};

// E4M3 of the fp32 product.
struct Fp8Cast {
  long count;
  const unsigned short* input;  // fp16
  float reciprocal_scale;
  unsigned char* output;
};

// fp16 of input * scale + bias, computed in fp32.
struct Fp8Epilogue {
  long rows, columns;
  const float* input;
  const float* scales;  // [columns], or one if `tensorwise`.
  const float* bias;    // May be null.
  unsigned short* output;
  bool tensorwise = false;
};

cudaError_t Launch(const Unpacking& job, cudaStream_t stream);
cudaError_t Launch(const Fp8Cast& job, cudaStream_t stream);
cudaError_t Launch(const Fp8Epilogue& job, cudaStream_t stream);

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_QUANT_EXECUTE_CUDA_LAUNCH_H_
