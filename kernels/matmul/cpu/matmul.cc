#include "kernels/matmul/cpu/matmul.h"

#include <algorithm>

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/cpu/matmul.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

constexpr int kRows = 8;

// Rows past the last repeat it.
void MultiplyRows(const MatMulArgs& args, int64_t image, int64_t head, int first) {
  const auto row = [&](int r) { return std::min(first + r, args.rows - 1); };
  const float* left[kRows];
  for (int r = 0; r < kRows; ++r) left[r] = args.left.At(image, row(r), head);
  ForEachVector(args.columns, [&](int column, auto access) LY_INLINE_LAMBDA {
    Vector sums[kRows];
    LY_UNROLL for (Vector& sum : sums) sum = Splat(0);
    for (int i = 0; i < args.inner; ++i) {
      const Vector right = access.Load(args.right.At(image, i, head) + column);
      LY_UNROLL for (int r = 0; r < kRows; ++r) sums[r] =
          hn::MulAdd(Splat(left[r][i]), right, sums[r]);
    }
    LY_UNROLL for (int r = 0; r < kRows; ++r)
        access.Store(sums[r], args.output.At(image, row(r), head) + column);
  });
}

}  // namespace

void MultiplyAll(const MatMulArgs& args, ThreadPool& pool) {
  const int64_t blocks = DivideUp(args.rows, kRows);
  pool.ParallelFor(blocks * args.batch * args.heads, [&](int64_t task) {
    const int64_t matrix = task / blocks;
    MultiplyRows(args, matrix / args.heads, matrix % args.heads,
                 static_cast<int>(task % blocks) * kRows);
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
