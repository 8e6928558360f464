// The inner loop of every matrix product: convolutions, linear layers, matmul and attention.
#if defined(KERNELS_GEMM_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_GEMM_TILE_INL_H_
#undef KERNELS_GEMM_TILE_INL_H_
#else
#define KERNELS_GEMM_TILE_INL_H_
#endif

#include <cstdint>

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

// What each 32-bit word of both matrices holds. Depths and strides count words.
// Integers are summed in int32. With kByteQuad, the left matrix is unsigned.
enum class Words { kFloat, kBf16Pair, kFp16Pair, kInt16Pair, kByteQuad };

// With kModel, portable code stands in for the instruction that multiplies bytes.
template <Words kWords, bool kModel>
HWY_INLINE Vector MultiplyAdd(Vector left, Vector right, Vector sum) {
  if constexpr (kWords == Words::kFloat) return hn::MulAdd(left, right, sum);
  if constexpr (kModel) {
    const hn::RebindToSigned<Floats> ints;
    return hn::BitCast(kFloats, hn::SumOfMulQuadAccumulate(
                                    ints, hn::BitCast(hn::Repartition<uint8_t, Floats>(), left),
                                    hn::BitCast(hn::Repartition<int8_t, Floats>(), right),
                                    hn::BitCast(ints, sum)));
  }
  if constexpr (kWords == Words::kInt16Pair) {
    const hn::RebindToSigned<Floats> ints;
    const hn::Repartition<int16_t, Floats> shorts;
    return hn::BitCast(kFloats, hn::Add(hn::BitCast(ints, sum),
                                        hn::WidenMulPairwiseAdd(ints, hn::BitCast(shorts, left),
                                                                hn::BitCast(shorts, right))));
  }
#if HWY_TARGET == HWY_AVX3
  // Highway has these instructions only in further targets, each of which would lengthen the build.
  if constexpr (kWords == Words::kBf16Pair)
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
  if constexpr (kWords == Words::kByteQuad)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#elif HWY_TARGET == HWY_AVX2
  if constexpr (kWords == Words::kByteQuad)  // Without the prefix, this would be AVX-512's form.
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
#endif
  return sum;
}

// Adds the product of a [kRows][depth] and a [depth][kVectors] matrix to `sums`, which stay in
// registers. Element (row, i) of the left one is left[row_offset(row) + i * left_step]. Row i of
// the right one starts at right + i * right_step, and is aligned. `depth` must be positive.
template <Words kWords, bool kModel = false, int kRows, int kVectors, class RowOffset>
HWY_INLINE void AccumulateTile(const float* HWY_RESTRICT left, RowOffset row_offset,
                               int64_t left_step, const float* HWY_RESTRICT right,
                               int64_t right_step, int64_t depth, Vector (&sums)[kRows][kVectors]) {
  const float* const end = left + depth * left_step;
  do {
    Vector columns[kVectors];
    LY_UNROLL for (int v = 0; v < kVectors; ++v) {
      columns[v] = hn::Load(kFloats, right + v * kLanes);
    }
    LY_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector value = Splat(left[row_offset(r)]);
      LY_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = MultiplyAdd<kWords, kModel>(value, columns[v], sums[r][v]);
      }
    }
    right += right_step;
    left += left_step;
  } while (left != end);
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
