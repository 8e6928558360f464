// Float vectors of one instruction set: loops over them, exponentials and activations.
#if defined(KERNELS_COMMON_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_COMMON_VECTOR_INL_H_
#undef KERNELS_COMMON_VECTOR_INL_H_
#else
#define KERNELS_COMMON_VECTOR_INL_H_
#endif

#include <array>
#include <limits>

#include "hwy/highway.h"
#include "kernels/common/activation.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#undef LY_UNROLL
#define LY_UNROLL _Pragma("GCC unroll 18")
#undef LY_INLINE_LAMBDA
#define LY_INLINE_LAMBDA __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr int kLanes = hn::MaxLanes(kFloats);
inline constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;

HWY_INLINE Vector Splat(float value) { return hn::Set(kFloats, value); }

// Makes the compiler hold a value in a register. Otherwise it may fuse the value's computation into
// a use, or load the value again for each.
HWY_INLINE Vector InRegister(Vector value) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  asm("" : "+v"(value.raw));
#elif HWY_TARGET_IS_NEON
  asm("" : "+w"(value.raw));
#endif
  return value;
}

struct WholeVector {
  HWY_INLINE Vector Load(const float* from) const { return hn::LoadU(kFloats, from); }
  HWY_INLINE void Store(Vector value, float* to) const { hn::StoreU(value, kFloats, to); }
};

struct PartialVector {
  size_t lanes;

  HWY_INLINE Vector Load(const float* from) const { return hn::LoadN(kFloats, from, lanes); }
  HWY_INLINE void Store(Vector value, float* to) const { hn::StoreN(value, kFloats, to, lanes); }
};

// Calls `visit(offset, access)` for vectors that cover [0, count) and nothing beyond. The last may
// overlap the one before, which beats masking, so `visit` must not read what it writes.
template <class Visit>
HWY_INLINE void ForEachVector(int count, Visit visit) {
  if (HWY_UNLIKELY(count < kLanes)) return visit(0, PartialVector{static_cast<size_t>(count)});
  for (int offset = 0; offset < count; offset += kLanes) {
    visit(HWY_MIN(offset, count - kLanes), WholeVector{});
  }
}

// For runs too short to repay a call to memcpy.
HWY_INLINE void CopyFloats(const float* from, int count, float* to) {
  ForEachVector(count, [&](int offset, auto access) LY_INLINE_LAMBDA {
    access.Store(access.Load(from + offset), to + offset);
  });
}

struct Fraction {
  Vector numerator, denominator;
};

// e^(sign * x), with |x| cut to 80. As a fraction, it shares its division with a
// sigmoid: 2^f is (f^2 + b f + c) / (f^2 - b f + c) for |f| <= 1/2, within 5e-7.
HWY_INLINE Fraction ExpFraction(Vector x, float sign) {
  const hn::RebindToSigned<Floats> integers;
  const Vector log2_e = Splat(sign * 1.44269504f);
  const Vector rounder = Splat(0x1.8p23f);  // Adding it leaves the nearest integer in the low bits.
  x = hn::Clamp(x, Splat(-80), Splat(80));
  const Vector rounded = hn::MulAdd(x, log2_e, rounder);
  const Vector f = hn::MulSub(x, log2_e, hn::Sub(rounded, rounder));
  const Vector even = hn::MulAdd(f, f, Splat(25.0391134f));
  const Vector odd = hn::Mul(f, Splat(8.67784114f));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(integers, rounded));
  return {hn::BitCast(kFloats, hn::Add(hn::BitCast(integers, hn::Add(even, odd)), exponent)),
          hn::Sub(even, odd)};
}

HWY_INLINE Vector KeepingNan(Vector x, Vector result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

// Infinite above 80.
HWY_INLINE Vector Exp(Vector x) {
  const Fraction e = ExpFraction(x, 1);
  const Vector infinity = Splat(std::numeric_limits<float>::infinity());
  return KeepingNan(
      x, hn::IfThenElse(hn::Gt(x, Splat(80)), infinity, hn::Div(e.numerator, e.denominator)));
}

HWY_INLINE Vector Sigmoid(Vector x) {
  const Fraction e = ExpFraction(x, -1);
  return KeepingNan(x, hn::Div(e.denominator, hn::Add(e.denominator, e.numerator)));
}

HWY_INLINE Vector Silu(Vector x) {
  const Fraction e = ExpFraction(x, -1);
  return hn::Div(hn::Mul(x, e.denominator), hn::Add(e.denominator, e.numerator));
}

// The normal distribution function is the sigmoid of an odd polynomial, within 2e-7.
HWY_INLINE Vector Gelu(Vector x) {
  const Vector square = hn::Mul(x, x);
  Vector slope = Splat(3.62785265e-09f);
  LY_UNROLL for (const float term : {-2.67566311e-07f, 7.94814006e-06f, -1.10546762e-04f,
                                     -6.60534428e-05f, 0.0726682983f, 1.59576854f}) {
    slope = hn::MulAdd(slope, square, Splat(term));
  }
  const Fraction e = ExpFraction(hn::Mul(x, slope), -1);
  return hn::Div(hn::Mul(x, e.denominator), hn::Add(e.denominator, e.numerator));
}

// 2^x within 1e-4, for results that will be rounded to 16 bits or fewer. Keeps NaN.
HWY_INLINE Vector RoughExp2(Vector x) {
#if HWY_TARGET == HWY_AVX3
  const Vector f{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  Vector power = Splat(0.0780245f);
  LY_UNROLL for (const float term : {0.2260672f, 0.6958335f, 0.9999252f}) {
    power = hn::MulAdd(power, f, Splat(term));
  }
  return Vector{_mm512_scalef_ps(power.raw, x.raw)};  // It adds the floor of x to the exponent.
#else
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-115)), Exp(hn::Mul(x, Splat(0.69314718f))));
#endif
}

HWY_INLINE Vector Relu(Vector x) { return hn::IfThenZeroElse(hn::Lt(x, Splat(0)), x); }

HWY_INLINE Vector HardSwish(Vector x) {
  return hn::Mul(hn::Mul(x, Splat(1.0f / 6)), hn::Clamp(hn::Add(x, Splat(3)), Splat(0), Splat(6)));
}

// Kernels finish four pixels at a time, which hides the latency of an activation.
using Quad = std::array<Vector, 4>;

HWY_INLINE void Activate(Activation activation, Quad& quad) {
  if (activation == Activation::kSilu) {
    LY_UNROLL for (Vector& x : quad) x = Silu(x);
  } else if (activation == Activation::kSigmoid) {
    LY_UNROLL for (Vector& x : quad) x = Sigmoid(x);
  } else if (activation == Activation::kRelu) {
    LY_UNROLL for (Vector& x : quad) x = Relu(x);
  } else if (activation == Activation::kGelu) {
    LY_UNROLL for (Vector& x : quad) x = Gelu(x);
  } else if (activation == Activation::kHardSwish) {
    LY_UNROLL for (Vector& x : quad) x = HardSwish(x);
  }
}

// x / (1 + 2^exponent)
HWY_INLINE Vector RoughlyGated(Vector x, Vector exponent) {
  return hn::Mul(x, hn::ApproximateReciprocal(hn::Add(Splat(1), RoughExp2(exponent))));
}

// With AVX-512, these are within 3e-4 and take about half the instructions. Elsewhere they would
// save nothing.
inline constexpr bool kHasRoughActivations = HWY_TARGET == HWY_AVX3;

HWY_INLINE Vector RoughSilu(Vector x) { return RoughlyGated(x, hn::Mul(x, Splat(-1.44269504f))); }

HWY_INLINE Vector RoughGelu(Vector x) {
  const Vector slope = hn::MulAdd(hn::Mul(x, x), Splat(-0.1001256f), Splat(-2.3087653f));
  return RoughlyGated(x, hn::Mul(x, slope));
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
