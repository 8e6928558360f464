#ifndef KERNELS_COMMON_HEADS_H_
#define KERNELS_COMMON_HEADS_H_

#include <cstdint>

namespace libreyolo::kernels {

// An array [batch, tokens, heads, depth] whose last axis is contiguous. The other axes have any
// strides, so it can be a slice of a wider projection. Strides count elements.
template <class T>
struct BasicHeads {
  T* data = nullptr;
  int64_t batch_stride = 0, token_stride = 0, head_stride = 0;

  static BasicHeads Dense(T* data, int64_t tokens, int64_t heads, int64_t depth) {
    return {data, tokens * heads * depth, heads * depth, depth};
  }

  T* At(int64_t image, int64_t token, int64_t head) const {
    return data + image * batch_stride + token * token_stride + head * head_stride;
  }
};

using Heads = BasicHeads<float>;

}  // namespace libreyolo::kernels

#endif  // KERNELS_COMMON_HEADS_H_
