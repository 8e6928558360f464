// Transposing a square of 32-bit words in registers.
#if defined(KERNELS_ATTENTION_CPU_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_ATTENTION_CPU_TRANSPOSE_INL_H_
#undef KERNELS_ATTENTION_CPU_TRANSPOSE_INL_H_
#else
#define KERNELS_ATTENTION_CPU_TRANSPOSE_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

// Calls `write(column, vector)` with each column of at most kLanes rows and columns. Lanes past
// `rows` repeat the last row.
template <class Write>
HWY_INLINE void ForEachColumn(const float* from, int64_t stride, int rows, int columns,
                              Write write) {
  Vector a[kLanes], b[kLanes];
  LY_UNROLL for (int r = 0; r < kLanes; ++r) {
    const float* row = from + std::min(r, rows - 1) * stride;
    a[r] = columns == kLanes ? hn::LoadU(kFloats, row) : hn::LoadN(kFloats, row, columns);
  }
  LY_UNROLL for (int step = 1; step < kLanes; step *= 2) {
    LY_UNROLL for (int r = 0; r < kLanes / 2; ++r) {
      b[2 * r] = hn::InterleaveWholeLower(kFloats, a[r], a[r + kLanes / 2]);
      b[2 * r + 1] = hn::InterleaveWholeUpper(kFloats, a[r], a[r + kLanes / 2]);
    }
    LY_UNROLL for (int r = 0; r < kLanes; ++r) a[r] = b[r];
  }
  LY_UNROLL for (int c = 0; c < kLanes; ++c) {
    if (c == columns) break;
    write(c, a[c]);
  }
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
