// Depthwise filtering of a run of pixels, for the depthwise and the separable convolution.
#if defined(KERNELS_CONV_CPU_DEPTHWISE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_CONV_CPU_DEPTHWISE_INL_H_
#undef KERNELS_CONV_CPU_DEPTHWISE_INL_H_
#else
#define KERNELS_CONV_CPU_DEPTHWISE_INL_H_
#endif

#include "kernels/common/work.h"
#include "kernels/conv/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

struct DepthwiseFilter {
  explicit DepthwiseFilter(const ConvLayer& layer);

  // Computes `pixels` of an output that is `out_width` wide, from floats or bfloat16.
  void Apply(const FeatureMap& input, int image, int out_width, Range pixels,
             const Destination& to) const;

  ConvShape shape;
  Finishing finishing;
  Tensor memory;
  const float* weights;  // [1 + taps][channels]: the bias, then each tap.
};

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
