#include "kernels/matmul/cpu/matmul.h"

#include <algorithm>

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/cpu/matmul.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/vector-inl.h"
#include "kernels/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

constexpr int kRows = 6, kMaxVectors = kRegisters >= 32 ? 4 : 2;
constexpr int kPanelDepth = 64;  // A panel of the right-hand matrix stays in the first cache.
constexpr int kTaskRows = 192;   // Enough to repay copying it there.

struct Part {
  int64_t image, head;
  Range rows, inner, columns;
};

// Adds to what earlier inner ranges left in the output.
template <int kVectors>
HWY_NOINLINE void MultiplyPanel(const MatMulArgs& args, const Part part,
                                float* HWY_RESTRICT panel) {
  const int last_lanes = part.columns.size() - (kVectors - 1) * kLanes, depth = part.inner.size();
  if constexpr (kVectors > 1) {
    if (last_lanes <= 0) return MultiplyPanel<kVectors - 1>(args, part, panel);
  }
  const auto load = [&](const float* row, int v) LY_INLINE_LAMBDA {
    return v + 1 < kVectors || last_lanes == kLanes
               ? hn::LoadU(kFloats, row + v * kLanes)
               : hn::LoadN(kFloats, row + v * kLanes, last_lanes);
  };
  for (int i = 0; i < depth; ++i) {
    const float* row =
        args.right.At(part.image, part.inner.begin + i, part.head) + part.columns.begin;
    LY_UNROLL for (int v = 0; v < kVectors; ++v)
        hn::Store(load(row, v), kFloats, panel + (i * kVectors + v) * kLanes);
  }
  for (int first = part.rows.begin; first < part.rows.end; first += kRows) {
    const float* const left = args.left.At(part.image, first, part.head) + part.inner.begin;
    int64_t offsets[kRows];
    float* out[kRows];
    Vector sums[kRows][kVectors];
    LY_UNROLL for (int r = 0; r < kRows; ++r) {
      const int row = std::min(first + r, part.rows.end - 1);  // Rows past the last repeat it.
      offsets[r] = (row - first) * args.left.token_stride;
      out[r] = args.output.At(part.image, row, part.head) + part.columns.begin;
      LY_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Splat(0);
    }
    AccumulateTile<Words::kFloat>(
        left, [&](int r) LY_INLINE_LAMBDA { return offsets[r]; }, 1, panel, kVectors * kLanes,
        depth, sums);
    if (part.inner.begin > 0) {
      LY_UNROLL for (int r = 0; r < kRows; ++r) {
        LY_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
            hn::Add(sums[r][v], load(out[r], v));
      }
    }
    LY_UNROLL for (int r = 0; r < kRows; ++r) {
      LY_UNROLL for (int v = 0; v < kVectors; ++v) {
        if (v + 1 < kVectors || last_lanes == kLanes) {
          hn::StoreU(sums[r][v], kFloats, out[r] + v * kLanes);
        } else {
          hn::StoreN(sums[r][v], kFloats, out[r] + v * kLanes, last_lanes);
        }
      }
    }
  }
}

}  // namespace

void MultiplyAll(const MatMulArgs& args, ThreadPool& pool) {
  const int matrices = args.batch * args.heads;
  const Blocks rows(args.rows, kRows, kTaskRows, DivideUp(pool.threads(), matrices)),
      inner(args.inner, 1, kPanelDepth, 1), columns(args.columns, kLanes, kMaxVectors * kLanes, 1);
  pool.ParallelFor(int64_t{matrices} * rows.count(), [&](int64_t task) {
    const int64_t matrix = task / rows.count();
    float* const panel = ThreadScratch(kPanelDepth * kMaxVectors * kLanes);
    for (int i = 0; i < inner.count(); ++i) {
      for (int c = 0; c < columns.count(); ++c) {
        MultiplyPanel<kMaxVectors>(args,
                                   {matrix / args.heads, matrix % args.heads,
                                    rows[task % rows.count()], inner[i], columns[c]},
                                   panel);
      }
    }
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(MultiplyAll);

void VectorMatMul(const MatMulArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(MultiplyAll)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
