#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/attention/attention.h"
#include "kernels/common/test_data.h"

namespace libreyolo::kernels {
namespace {

void AttendOne(const AttentionArgs& args, int image, int head, int query) {
  std::vector<double> scores(args.keys), sums(args.depth);
  const float* q = args.query.At(image, query, head);
  double largest = std::numeric_limits<double>::lowest(), total = 0;
  for (int key = 0; key < args.keys; ++key) {
    const float* k = args.key.At(image, key, head);
    for (int i = 0; i < args.depth; ++i) scores[key] += double{q[i]} * k[i] * args.scale;
    for (const ScoreTerm* term : {&args.bias, &args.mask}) {
      if (term->data) scores[key] += term->At(image, head, query)[key];
    }
    largest = std::max(largest, scores[key]);
  }
  for (int key = 0; key < args.keys; ++key) {
    const double weight = std::exp(scores[key] - largest);
    const float* v = args.value.At(image, key, head);
    for (int i = 0; i < args.depth; ++i) sums[i] += weight * v[i];
    total += weight;
  }
  float* out = args.output.At(image, query, head);
  for (int i = 0; i < args.depth; ++i)
    out[i] = total == 0 ? 0 : static_cast<float>(sums[i] / total);
}

// Copies between a dense array of floats and one in any storage and layout.
void Convert(const AttentionArgs& args, int tokens, const Heads& from, Storage from_storage,
             const Heads& to, Storage to_storage) {
  for (int i = 0; i < args.batch * args.heads; ++i) {
    const int image = i / args.heads, head = i % args.heads;
    const FeatureMap source = HeadAsMap(from, from_storage, image, head, tokens, args.depth),
                     target = HeadAsMap(to, to_storage, image, head, tokens, args.depth);
    for (int token = 0; token < tokens; ++token) {
      for (int c = 0; c < args.depth; ++c) {
        StoreNarrow(LoadNarrow(from_storage, {}, c, source.Bytes(0, token)), to_storage, {}, c,
                    target.Bytes(0, token));
      }
    }
  }
}

}  // namespace

void ReferenceBf16Attention(const Bf16AttentionArgs& narrow, ThreadPool& pool) {
  AttentionArgs args = narrow.attention;
  std::vector<std::vector<float>> memory;
  const auto widen = [&](Heads& heads, Storage storage, int tokens) {
    float* data =
        memory.emplace_back(int64_t{args.batch} * tokens * args.heads * args.depth).data();
    const Heads floats = Heads::Dense(data, tokens, args.heads, args.depth);
    Convert(args, tokens, heads, storage, floats, Storage::kFloat);
    heads = floats;
  };
  widen(args.query, narrow.query, args.queries);
  widen(args.key, narrow.key, args.keys);
  widen(args.value, narrow.value, args.keys);
  widen(args.output, narrow.output, args.queries);
  ReferenceAttention(args, pool);
  Convert(args, args.queries, args.output, Storage::kFloat, narrow.attention.output, narrow.output);
}

void ReferenceAttention(const AttentionArgs& args, ThreadPool& pool) {
  pool.ParallelFor(int64_t{args.batch} * args.heads, [&](int64_t task) {
    const int image = static_cast<int>(task / args.heads),
              head = static_cast<int>(task % args.heads);
    for (int query = 0; query < args.queries; ++query) AttendOne(args, image, head, query);
  });
}

}  // namespace libreyolo::kernels
