// Cases for the CUDA kernels, whose arguments point to host memory here.
#ifndef KERNELS_QUANT_EXECUTE_CUDA_PARITY_H_
#define KERNELS_QUANT_EXECUTE_CUDA_PARITY_H_

#include <functional>

#include "kernels/gate/trial.h"
#include "kernels/quant/execute/cuda/launch.h"

namespace libreyolo::kernels::cuda {

// output = fp8(input / input_scale) * weights' * scales + bias
struct Fp8Gemm {
  long rows, depth, columns;
  const unsigned short* input;  // fp16 [rows, depth]
  float reciprocal_scale;
  const unsigned char* weights;  // E4M3 [columns, depth]
  const float* scales;           // The weights' times the input's, as for Fp8Epilogue.
  const float* bias;
  unsigned short* output;
  bool tensorwise = false;
};

void Compare(Trial& trial, const std::function<void(Unpacking)>& kernel);
void Compare(Trial& trial, const std::function<void(Fp8Cast)>& kernel);
void Compare(Trial& trial, const std::function<void(Fp8Epilogue)>& kernel);
void Compare(Trial& trial, const std::function<void(Fp8Gemm)>& kernel, bool tensorwise);

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_QUANT_EXECUTE_CUDA_PARITY_H_
