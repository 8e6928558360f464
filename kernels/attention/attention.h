// Scaled dot-product attention.
#ifndef KERNELS_ATTENTION_ATTENTION_H_
#define KERNELS_ATTENTION_ATTENTION_H_

#include <cstdint>

#include "kernels/common/feature_map.h"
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

// The same with the factors of both products rounded to bfloat16, where the CPU multiplies those.
// The scale is positive, and there is at least one key. Each array holds floats or bfloat16, and
// its strides count those.
struct Bf16AttentionArgs {
  AttentionArgs attention;
  Storage query = Storage::kFloat, key = Storage::kFloat, value = Storage::kFloat,
          output = Storage::kFloat;
};

// One head of one image, as a row of pixels.
inline FeatureMap HeadAsMap(const Heads& heads, Storage storage, int image, int head, int tokens,
                            int depth) {
  const int64_t first = image * heads.batch_stride + head * heads.head_stride;
  std::byte* const data = reinterpret_cast<std::byte*>(heads.data) + first * SizeOf(storage);
  return {reinterpret_cast<float*>(data), 1, 1, tokens, depth, heads.token_stride, 0, storage};
}

void ReferenceAttention(const AttentionArgs& args, ThreadPool& pool);
void ReferenceBf16Attention(const Bf16AttentionArgs& args, ThreadPool& pool);

KernelSlot<AttentionArgs>& AttentionSlot();
KernelSlot<Bf16AttentionArgs>& Bf16AttentionSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_ATTENTION_ATTENTION_H_
