// What follows a convolution or a linear layer, in one pass over its result.
#ifndef KERNELS_ELEMENTWISE_CUDA_EPILOGUE_H_
#define KERNELS_ELEMENTWISE_CUDA_EPILOGUE_H_

#include <cuda_runtime_api.h>

#include "kernels/common/activation.h"
#include "kernels/cuda/floats.h"

namespace libreyolo::kernels::cuda {

// values = activation(values + bias) * scale + shift + residual, computed in fp32.
struct Epilogue {
  long rows;
  int channels;
  FloatType type;
  void* values;       // [rows][channels]
  const float* bias;  // May be null.
  Activation activation = Activation::kNone;
  float scale = 1, shift = 0;
  const void* residual = nullptr;  // May be null.
  long residual_stride = 0;        // From row to row.
};

cudaError_t Launch(const Epilogue& job, cudaStream_t stream);

}  // namespace libreyolo::kernels::cuda

#endif  // KERNELS_ELEMENTWISE_CUDA_EPILOGUE_H_
