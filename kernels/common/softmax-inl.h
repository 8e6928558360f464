// The exponential that softmax needs.
#if defined(KERNELS_COMMON_SOFTMAX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_COMMON_SOFTMAX_INL_H_
#undef KERNELS_COMMON_SOFTMAX_INL_H_
#else
#define KERNELS_COMMON_SOFTMAX_INL_H_
#endif

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

// e^x for x <= 0, within 3e-7 and without a division. Exactly 1 at 0, and 0 below -80. Keeps NaN.
HWY_INLINE Vector ExpOfNonPositive(Vector x) {
  const hn::RebindToSigned<Floats> integers;
  const Vector log2_e = Splat(1.44269504f);
  // Adding it leaves the nearest integer in the low bits, with a float's exponent bias.
  const Vector rounder = Splat(0x1.8p23f + 127);
  const Vector rounded = hn::MulAdd(x, log2_e, rounder);
  const Vector f = hn::MulSub(x, log2_e, hn::Sub(rounded, rounder));
  Vector power = Splat(1.326472e-3f);  // 2^f for |f| <= 1/2.
  LY_UNROLL for (const float term : {9.671513e-3f, 5.550734e-2f, 0.2402224f, 0.693147f, 1.0f}) {
    power = hn::MulAdd(power, f, Splat(term));
  }
  const Vector whole = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(integers, rounded)));
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-80)), hn::Mul(power, whole));
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
