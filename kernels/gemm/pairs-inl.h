// The product for panels that would leave half a vector of columns empty. Each lane pair belongs to
// one column, and takes two steps of the depth at once.
#if defined(KERNELS_GEMM_PAIRS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_GEMM_PAIRS_INL_H_
#undef KERNELS_GEMM_PAIRS_INL_H_
#else
#define KERNELS_GEMM_PAIRS_INL_H_
#endif

#include <cstring>

#include "kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

HWY_INLINE Vector SplatPair(const float* from) {
  double pair = 0;
  std::memcpy(&pair, from, sizeof(pair));
  return hn::BitCast(kFloats, hn::Set(hn::Repartition<double, Floats>(), pair));
}

template <int kRows, int kVectors>
HWY_INLINE void MultiplyPairedTile(const Product& product, int64_t row) {
  Vector sums[kRows][kVectors];
  LY_UNROLL for (auto& line : sums) { LY_UNROLL for (Vector& sum : line) sum = Splat(0); }
  const float* weights = product.weights;
  bool halfway = false;  // Whether the source before has used the first half of these weights.
  for (const Source& source : product.sources) {
    const float* left = source.data + row * source.row_stride;
    const float* const end = left + source.depth;
    const auto step = [&](auto load_weights, auto load_left) LY_INLINE_LAMBDA {
      Vector columns[kVectors];
      LY_UNROLL for (int v = 0; v < kVectors; ++v) columns[v] =
          load_weights(hn::Load(kFloats, weights + v * kLanes));
      LY_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector values = load_left(left + r * source.row_stride);
        LY_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
            hn::MulAdd(values, columns[v], sums[r][v]);
      }
    };
    const auto one = [](const float* from) LY_INLINE_LAMBDA { return Splat(*from); };
    if (halfway) {
      step([](Vector both) LY_INLINE_LAMBDA { return hn::OddEven(both, Splat(0)); }, one);
      ++left;
      weights += kVectors * kLanes;
    }
    for (; end - left >= 2; left += 2, weights += kVectors * kLanes) {
      step([](Vector both) LY_INLINE_LAMBDA { return both; },
           [](const float* from) LY_INLINE_LAMBDA { return SplatPair(from); });
    }
    halfway = left != end;
    if (halfway)
      step([](Vector both) LY_INLINE_LAMBDA { return hn::OddEven(Splat(0), both); }, one);
  }
  Vector bias[(kVectors + 1) / 2];
  LY_UNROLL for (int v = 0; v < kVectors; v += 2) bias[v / 2] =
      hn::LoadU(kFloats, product.bias + v / 2 * kLanes);
  const int64_t out_stride = product.out_row_stride;
  float* const out = product.out + row * out_stride;
  LY_UNROLL for (int r = 0; r < kRows; ++r) {
    LY_UNROLL for (int v = 0; v < kVectors; v += 2) {
      const Vector low = sums[r][v], high = sums[r][HWY_MIN(v + 1, kVectors - 1)];
      const Vector total =
          hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
      hn::StoreU(hn::Add(total, bias[v / 2]), kFloats, out + r * out_stride + v / 2 * kLanes);
    }
  }
}

// Multiplies the rows from `row` on. The last tile overlaps the one before, if there is one.
template <int kRows, int kVectors>
HWY_NOINLINE void MultiplyPairedRows(const Product& product, int row) {
  for (; row + kRows <= product.rows || (product.rows >= kRows && 2 * (product.rows - row) > kRows);
       row += kRows)
    MultiplyPairedTile<kRows, kVectors>(product, HWY_MIN(row, product.rows - kRows));
  if constexpr (kRows > 1) {
    if (row < product.rows) MultiplyPairedRows<kRows / 2, kVectors>(product, row);
  }
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
