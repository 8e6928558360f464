#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/attention/attention.h"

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

}  // namespace

void ReferenceAttention(const AttentionArgs& args, ThreadPool& pool) {
  pool.ParallelFor(int64_t{args.batch} * args.heads, [&](int64_t task) {
    const int image = static_cast<int>(task / args.heads),
              head = static_cast<int>(task % args.heads);
    for (int query = 0; query < args.queries; ++query) AttendOne(args, image, head, query);
  });
}

}  // namespace libreyolo::kernels
