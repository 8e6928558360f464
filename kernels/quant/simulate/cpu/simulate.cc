#include "kernels/quant/simulate/cpu/simulate.h"

#include <algorithm>

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/simulate/cpu/simulate.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

using quant::Code;

HWY_INLINE Vector Clamp(Vector x, float low, float high) {
  return KeepingNan(x, hn::Clamp(x, Splat(low), Splat(high)));
}

// Adding a number whose last place is the step rounds to that step.
HWY_INLINE Vector RoundToE4M3(Vector x) {
  x = Clamp(x, -quant::kLargestE4M3, quant::kLargestE4M3);
  const Vector power = hn::Max(hn::And(x, Splat(INFINITY)), Splat(0x1p-6f)),
               rounder = hn::Mul(power, Splat(0x1.8p20f));
  return hn::Sub(hn::Add(x, rounder), rounder);
}

HWY_INLINE Vector RoundToE2M1(Vector x) {
  constexpr float kSteps[][2] = {{0.25f, 0.5f}, {0.75f, 1}, {1.25f, 1.5f}, {1.75f, 2},
                                 {2.5f, 3},     {3.5f, 4},  {5, 6}};
  Vector level = Splat(0);
  LY_UNROLL for (const auto& [above, value] : kSteps) level =
      hn::IfThenElse(hn::Gt(hn::Abs(x), Splat(above)), Splat(value), level);
  return hn::CopySign(level, x);
}

HWY_INLINE Vector StraightThrough(Vector y, Vector x) { return hn::Add(x, hn::Sub(y, x)); }

HWY_INLINE Vector Int8Code(const quant::Quantizer& q, Vector x, float scale) {
  return hn::Add(hn::Round(hn::Mul(x, Splat(1 / scale))), Splat(q.zero_point));
}

HWY_INLINE Vector Simulate(const quant::Quantizer& q, Vector x, float scale) {
  const Vector s = Splat(scale);
  if (q.code == Code::kInt8)
    return hn::Mul(
        hn::Add(hn::Sub(Clamp(Int8Code(q, x, scale), -128, 127), Splat(q.zero_point)), Splat(0)),
        s);
  const Vector v = hn::Div(x, s);
  if (q.code == Code::kE4M3) return StraightThrough(hn::Mul(RoundToE4M3(v), s), x);
  if (q.code == Code::kGroupedInt)
    return StraightThrough(hn::Mul(Clamp(hn::Round(v), -LargestCode(q) - 1, LargestCode(q)), s), x);
  return hn::Mul(StraightThrough(RoundToE2M1(v), v), s);
}

HWY_INLINE Vector Gradient(const quant::Quantizer& q, Vector x, float scale, Vector given) {
  if (q.code == Code::kNvfp4 || q.code == Code::kMxfp4)
    return hn::Div(hn::Mul(given, Splat(scale)), Splat(scale));
  if (q.code != Code::kInt8) return given;
  const Vector code = Int8Code(q, x, scale);
  return hn::IfThenElseZero(hn::And(hn::Ge(code, Splat(-128)), hn::Le(code, Splat(127))), given);
}

HWY_INLINE float Amax(const float* x, int count) {
  Vector amax = Splat(0);
  ForEachVector(count, [&](int i, auto access) LY_INLINE_LAMBDA {
    const Vector magnitude = hn::Abs(access.Load(x + i));
    amax = hn::IfThenElse(hn::Gt(magnitude, amax), magnitude, amax);
  });
  return hn::ReduceMax(kFloats, amax);
}

HWY_NOINLINE void SimulateRow(const quant::Simulation& job, long row) {
  const quant::Quantizer q = job.quantizer;
  for (long begin = 0, index = row * job.blocks(); begin < job.columns;
       begin += job.block(), ++index) {
    const int count = static_cast<int>(std::min(job.block(), job.columns - begin));
    const float* x = job.input + row * job.input_stride + begin;
    const long out = row * job.output_stride + begin;
    const float scale = job.scales ? quant::Floored(job.scales[index])
                                   : ScaleOf(q, q.scale == 0 ? Amax(x, count) : 0);
    ForEachVector(count, [&](int i, auto access) LY_INLINE_LAMBDA {
      const Vector value = access.Load(x + i);
      access.Store(job.output_gradient
                       ? Gradient(q, value, scale, access.Load(job.output_gradient + out + i))
                       : Simulate(q, value, scale),
                   job.output + out + i);
    });
  }
}

}  // namespace

void SimulateAll(const quant::Simulation& given, ThreadPool& pool) {
  quant::Simulation job = given;
  if (job.rows == 0 || job.columns == 0) return;
  for (long row = 0;
       row < job.rows && job.quantizer.code == Code::kNvfp4 && given.quantizer.tensor_amax < 0;
       ++row) {
    job.quantizer.tensor_amax =
        std::max(job.quantizer.tensor_amax,
                 Amax(job.input + row * job.input_stride, static_cast<int>(job.columns)));
  }
  const Blocks blocks(static_cast<int>(job.rows), 1,
                      static_cast<int>(DivideUp(16384L, job.columns)), pool.threads());
  pool.ParallelFor(blocks.count(), [&](int64_t task) {
    for (int row = blocks[task].begin; row < blocks[task].end; ++row) SimulateRow(job, row);
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(SimulateAll);

void VectorSimulate(const quant::Simulation& job, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(SimulateAll)(job, pool);
}

}  // namespace libreyolo::kernels
#endif
