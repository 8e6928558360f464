#include "kernels/elementwise/cpu/elementwise.h"

#include <algorithm>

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

HWY_NOINLINE void Apply(Function function, const float* a, const float* b, int count, float* out) {
  const auto each = [&](auto compute) LY_INLINE_LAMBDA {
    ForEachVector(count, [&](int i, auto access) LY_INLINE_LAMBDA {
      access.Store(compute(access.Load(a + i), access.Load(b + i)), out + i);
    });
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

}  // namespace

void RunLoops(const ElementwiseArgs& args, ThreadPool& pool) {
  const Loop& inner = args.loops.back();
  const int64_t row_pieces = DivideUp(inner.count, kPiece);
  int64_t pieces = row_pieces;
  for (size_t i = 0; i + 1 < args.loops.size(); ++i) pieces *= args.loops[i].count;
  const int64_t task_pieces = 4096 / std::min(inner.count, kPiece);
  pool.ParallelFor(DivideUp(pieces, task_pieces), [&](int64_t task) {
    const int64_t end = std::min(pieces, (task + 1) * task_pieces);
    for (int64_t piece = task * task_pieces; piece < end; ++piece) {
      const int64_t start = piece % row_pieces * kPiece;
      int64_t a = start * inner.a_step, b = start * inner.b_step, out = start * inner.out_step;
      int64_t rest = piece / row_pieces;
      for (auto loop = args.loops.rbegin() + 1; rest > 0; ++loop) {
        const int64_t i = rest % loop->count;
        rest /= loop->count;
        a += i * loop->a_step;
        b += i * loop->b_step;
        out += i * loop->out_step;
      }
      RunPiece(args.function, inner, static_cast<int>(std::min(kPiece, inner.count - start)),
               args.a + a, args.b + b, args.output + out);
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
