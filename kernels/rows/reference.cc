#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "kernels/common/test_data.h"
#include "kernels/rows/rows.h"

namespace libreyolo::kernels {
namespace {

using Row = std::span<const float>;

bool Above(float a, float b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

double Sum(Row x) { return std::accumulate(x.begin(), x.end(), 0.0); }

float Largest(Row x) { return *std::min_element(x.begin(), x.end(), Above); }

void Softmax(Row x, float* out) {
  const double largest = Largest(x);
  double total = 0;
  for (const float value : x) total += std::exp(value - largest);
  for (const float value : x) *out++ = static_cast<float>(std::exp(value - largest) / total);
}

void Normalize(const RowArgs& args, Row x, double mean, float* out) {
  double squares = 0;
  for (const float value : x) squares += (value - mean) * (value - mean);
  const double deviation = std::sqrt(squares / args.length + args.eps);
  for (int i = 0; i < args.length; ++i) {
    out[i] = static_cast<float>((x[i] - mean) / deviation * (args.weight ? args.weight[i] : 1) +
                                (args.bias ? args.bias[i] : 0));
  }
}

void Top(const RowArgs& args, Row x, float* out) {
  std::vector<int> order(args.length);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return Above(x[a], x[b]); });
  for (int i = 0; i < args.k; ++i) {
    out[i] = args.function == RowFunction::kTopValues ? x[order[i]] : static_cast<float>(order[i]);
  }
}

}  // namespace

void ReferenceRows(const RowArgs& args, ThreadPool& pool) {
  pool.ParallelFor(args.rows, [&](int64_t row) {
    const Row x(args.input + row * args.input_stride, args.length);
    float* out = args.output + row * args.output_stride;
    switch (args.function) {
      case RowFunction::kSoftmax:
        return Softmax(x, out);
      case RowFunction::kLayerNorm:
        return Normalize(args, x, Sum(x) / args.length, out);
      case RowFunction::kRmsNorm:
        return Normalize(args, x, 0, out);
      case RowFunction::kMax:
        *out = Largest(x);
        return;
      case RowFunction::kSum:
        *out = static_cast<float>(Sum(x));
        return;
      case RowFunction::kTopValues:
      case RowFunction::kTopIndices:
        return Top(args, x, out);
    }
  });
}

void ReferenceBf16Norm(const Bf16NormArgs& args, ThreadPool& pool) {
  RowArgs norm = args.norm;
  std::vector<float> floats(norm.rows * norm.output_stride);
  norm.output = floats.data();
  ReferenceRows(norm, pool);
  for (size_t row = 0; row < floats.size(); row += norm.output_stride) {
    for (int i = 0; i < norm.length; ++i)
      StoreNarrow(floats[row + i], Storage::kBf16, {}, i, args.output + row);
  }
}

}  // namespace libreyolo::kernels
