#include "kernels/common/work.h"

#include "libreyolo/base/tensor.h"

namespace libreyolo::kernels {

float* ThreadScratch(int64_t floats) {
  thread_local Tensor memory;
  thread_local std::span<float> scratch;
  if (std::ssize(scratch) < floats) {
    memory = Tensor::Zeros(DType::kFloat32, {floats});
    scratch = memory.floats();
  }
  return scratch.data();
}

}  // namespace libreyolo::kernels
