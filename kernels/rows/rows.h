// Operations along the last, contiguous axis of an array.
#ifndef KERNELS_ROWS_ROWS_H_
#define KERNELS_ROWS_ROWS_H_

#include <cstdint>

#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

enum class RowFunction {
  kSoftmax,
  kLayerNorm,  // (x - mean) / sqrt(variance + eps) * weight + bias
  kRmsNorm,    // x / sqrt(mean square + eps) * weight + bias
  kMax,        // NaN if the row has one.
  kSum,
  // The k largest, falling. NaN is the largest of all, and of equals the first comes first.
  kTopValues,
  kTopIndices,  // As floats, which are exact for rows of up to 2^24.
};

// The output overlaps nothing else. Strides count floats.
struct RowArgs {
  RowFunction function = RowFunction::kSoftmax;
  int rows = 0;
  int length = 1;  // At least 1.
  const float* input = nullptr;
  int64_t input_stride = 0;
  float* output = nullptr;
  int64_t output_stride = 0;
  const float *weight = nullptr, *bias = nullptr;  // [length]; each is optional.
  float eps = 0;
  int k = 1;  // At most `length`.

  int output_length() const {
    if (function == RowFunction::kMax || function == RowFunction::kSum) return 1;
    return function == RowFunction::kTopValues || function == RowFunction::kTopIndices ? k : length;
  }
};

// A norm whose result is stored as bfloat16.
struct Bf16NormArgs {
  RowArgs norm;  // Its output is unused, and its output stride counts those below.
  uint16_t* output = nullptr;
};

void ReferenceRows(const RowArgs& args, ThreadPool& pool);
void ReferenceBf16Norm(const Bf16NormArgs& args, ThreadPool& pool);

KernelSlot<RowArgs>& RowsSlot();
KernelSlot<Bf16NormArgs>& Bf16NormSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_ROWS_ROWS_H_
