// Scaled dot-product attention.
#ifndef KERNELS_ATTENTION_ATTENTION_H_
#define KERNELS_ATTENTION_ATTENTION_H_

#include <cstdint>

#include "kernels/common/heads.h"
#include "kernels/registry.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

// An array [batch, heads, queries, keys] that is added to the scores. Its last axis is contiguous,
// and a stride of 0 repeats it along another.
struct ScoreTerm {
  const float* data = nullptr;  // Null if there is no such term.
  int64_t batch_stride = 0, head_stride = 0, query_stride = 0;
  int batch_period = 0;  // If not 0, the batch axis is this long and repeats, as windows' masks do.

  const float* At(int image, int64_t head, int64_t query) const {
    return data + (batch_period ? image % batch_period : image) * batch_stride +
           head * head_stride + query * query_stride;
  }
};

// output = softmax(scale * query key' + bias + mask) value, for each image and head. A term of
// minus infinity hides a key, and a query that sees none gives zeros. The output overlaps nothing.
struct AttentionArgs {
  int batch = 0, heads = 0, queries = 0, keys = 0, depth = 0;
  float scale = 1;
  Heads query, key, value, output;
  ScoreTerm bias, mask;
};

void ReferenceAttention(const AttentionArgs& args, ThreadPool& pool);

KernelSlot<AttentionArgs>& AttentionSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_ATTENTION_ATTENTION_H_
