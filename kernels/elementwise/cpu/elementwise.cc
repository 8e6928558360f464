#include "kernels/elementwise/cpu/elementwise.h"

#include <algorithm>
#include <span>

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/cpu/elementwise.cc"
#include "hwy/foreach_target.h"

#include "hwy/contrib/math/math-inl.h"
#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

using Loop = ElementwiseArgs::Loop;

// The innermost loop is cut into pieces, which strided operands pass through a buffer.
constexpr int64_t kPiece = 256;

// Highway's is for positive, finite numbers only. Below zero and at infinity, the root serves.
HWY_INLINE Vector Log(Vector x) {
  const auto regular = hn::And(hn::Gt(x, Splat(0)), hn::IsFinite(x));
  return hn::IfThenElse(regular, hn::Log(kFloats, x),
                        hn::IfThenElse(hn::Eq(x, Splat(0)), Splat(-INFINITY), hn::Sqrt(x)));
}

HWY_NOINLINE void Apply(Function function, const float* a, const float* b, int count, float* out,
                        const Loop rows = {1, 0, 0, 0}) {
  const auto each = [&](auto compute) LY_INLINE_LAMBDA {
    for (int64_t row = 0; row < rows.count;
         ++row, a += rows.a_step, b += rows.b_step, out += rows.out_step) {
      ForEachVector(count, [&](int i, auto access) LY_INLINE_LAMBDA {
        access.Store(compute(access.Load(a + i), access.Load(b + i)), out + i);
      });
    }
  };
#define LY_CASE(name, expression) \
  case Function::name:            \
    return each([](Vector x, [[maybe_unused]] Vector y) LY_INLINE_LAMBDA { return expression; })
  switch (function) {
    LY_CASE(kCopy, x);
    LY_CASE(kExp, Exp(x));
    LY_CASE(kSqrt, hn::Sqrt(x));
    LY_CASE(kRelu, Relu(x));
    LY_CASE(kSigmoid, Sigmoid(x));
    LY_CASE(kSilu, Silu(x));
    LY_CASE(kGelu, Gelu(x));
    LY_CASE(kLog, Log(x));
    LY_CASE(kSin, KeepingNan(x, hn::Sin(kFloats, x)));
    LY_CASE(kAbs, hn::Abs(x));
    LY_CASE(kHardSwish, HardSwish(x));
    LY_CASE(kPRelu, hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(x, y), x));
    LY_CASE(kMinimum, hn::IfThenElse(hn::Lt(y, x), y, x));
    LY_CASE(kMaximum, hn::IfThenElse(hn::Gt(y, x), y, x));
    LY_CASE(kAdd, hn::Add(x, y));
    LY_CASE(kSubtract, hn::Sub(x, y));
    LY_CASE(kMultiply, hn::Mul(x, y));
    LY_CASE(kDivide, hn::Div(x, y));
  }
#undef LY_CASE
}

HWY_INLINE void CopyStrided(const float* from, int64_t from_step, int count, float* to,
                            int64_t to_step) {
  // Every other element, as a shuffle of channels takes them. The loads end at the last of those.
  if (from_step == 2 && to_step == 1 && count >= kLanes) {
    return ForEachVector(count, [&](int i, auto) LY_INLINE_LAMBDA {
      const Vector low = hn::LoadU(kFloats, from + 2 * i),
                   high = hn::LoadU(kFloats, from + 2 * i + kLanes - 1);
      hn::StoreU(hn::ConcatLowerLower(kFloats, hn::ConcatOdd(kFloats, high, high),
                                      hn::ConcatEven(kFloats, low, low)),
                 kFloats, to + i);
    });
  }
  _Pragma("GCC unroll 4") for (int i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
}

HWY_INLINE const float* Contiguous(const float* from, int64_t step, int count, float* buffer) {
  if (step == 1) return from;
  if (step == 0) {
    for (int i = 0; i < count; i += kLanes) hn::Store(Splat(*from), kFloats, buffer + i);
  } else {
    CopyStrided(from, step, count, buffer, 1);
  }
  return buffer;
}

void RunPiece(Function function, const Loop& loop, int count, const float* a, const float* b,
              float* out) {
  if (function == Function::kCopy && (loop.a_step != 1 || loop.out_step != 1)) {
    return CopyStrided(a, loop.a_step, count, out, loop.out_step);
  }
  HWY_ALIGN float left[kPiece], right[kPiece], result[kPiece];
  const bool one_operand = a == b && loop.a_step == loop.b_step;
  a = Contiguous(a, loop.a_step, count, left);
  b = one_operand ? a : Contiguous(b, loop.b_step, count, right);
  Apply(function, a, b, count, loop.out_step == 1 ? out : result);
  if (loop.out_step != 1) CopyStrided(result, 1, count, out, loop.out_step);
}

void RunRows(Function function, const Loop& inner, int count, const Loop& rows, const float* a,
             const float* b, float* out) {
  if (inner.a_step == 1 && inner.b_step == 1 && inner.out_step == 1)
    return Apply(function, a, b, count, out, rows);
  for (int64_t i = 0; i < rows.count; ++i)
    RunPiece(function, inner, count, a + i * rows.a_step, b + i * rows.b_step,
             out + i * rows.out_step);
}

// Whether the loops copy three planes to pixels, as those of an image's colours.
bool Interleaves(const ElementwiseArgs& args) {
  if (args.function != Function::kCopy || args.loops.size() < 2) return false;
  const Loop &inner = args.loops.back(), &planes = args.loops.end()[-2];
  return inner.a_step == 1 && inner.out_step == 3 && planes.count == 3 && planes.out_step == 1;
}

void Interleave(const float* from, int64_t plane, int count, float* to) {
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreInterleaved3(hn::LoadU(kFloats, from + i), hn::LoadU(kFloats, from + plane + i),
                          hn::LoadU(kFloats, from + 2 * plane + i), kFloats, to + 3 * i);
  }
  for (int c = 0; c < 3; ++c) CopyStrided(from + c * plane + i, 1, count - i, to + 3 * i + c, 3);
}

}  // namespace

void RunLoops(const ElementwiseArgs& args, ThreadPool& pool) {
  const Loop& inner = args.loops.back();
  const bool interleaves = Interleaves(args);
  const std::span outer(args.loops.data(), args.loops.size() - (interleaves ? 2 : 1));
  const int64_t row_pieces = DivideUp(inner.count, kPiece);
  int64_t pieces = row_pieces;
  for (const Loop& loop : outer) pieces *= loop.count;
  const int64_t task_pieces = 4096 / std::min(inner.count, kPiece);
  pool.ParallelFor(DivideUp(pieces, task_pieces), [&](int64_t task) {
    const int64_t end = std::min(pieces, (task + 1) * task_pieces);
    for (int64_t piece = task * task_pieces; piece < end;) {
      const int64_t start = piece % row_pieces * kPiece;
      int64_t a = start * inner.a_step, b = start * inner.b_step, out = start * inner.out_step;
      int64_t rest = piece / row_pieces;
      for (auto loop = outer.rbegin(); rest > 0; ++loop) {
        const int64_t i = rest % loop->count;
        rest /= loop->count;
        a += i * loop->a_step;
        b += i * loop->b_step;
        out += i * loop->out_step;
      }
      const int count = static_cast<int>(std::min(kPiece, inner.count - start));
      // Short rows are taken many at a time, since finding one costs more than computing it.
      Loop rows = {1, 0, 0, 0};
      if (row_pieces == 1 && !outer.empty() && !interleaves) {
        rows = outer.back();
        rows.count = std::min(end - piece, rows.count - piece % rows.count);
      }
      if (interleaves) {
        Interleave(args.a + a, args.loops[outer.size()].a_step, count, args.output + out);
      } else {
        RunRows(args.function, inner, count, rows, args.a + a, args.b + b, args.output + out);
      }
      piece += rows.count;
    }
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(RunLoops);

void VectorElementwise(const ElementwiseArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(RunLoops)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
