#include "kernels/common/cpu_features.h"
#include "kernels/conv/cpu/conv.h"

namespace libreyolo::kernels {
namespace {

bool SuitsBf16(const ConvLayer& layer) {
  const ConvShape shape(layer);
  // On an image's few channels, a short sum does not repay rounding them.
  return layer.allow_bf16 && (ActiveCpuFeatures() & kHalfProducts) && shape.groups == 1 &&
         shape.axes_alike() && (shape.in_channels >= 8 || shape.taps() * shape.in_channels >= 24);
}

}  // namespace

// With fewer channels, the transforms cost more than the multiplications that they save.
// On few pixels, so does reading weights that are four times as large.
bool SuitsWinograd(const ConvLayer& layer) {
  const ConvShape shape(layer);
  return shape.same_3x3() && shape.group_inputs() >= 8 && !layer.few_pixels;
}

std::unique_ptr<Conv> FastestConv(const ConvLayer& layer) {
  if (ConvShape(layer).depthwise()) return DepthwiseConv(layer);
  // AVX-512 and NEON multiply 16 bits twice as fast as floats, but Winograd needs a quarter as
  // many.
  const bool on_tiles = ActiveCpuFeatures() & (kAmxBf16 | kAmxModel);
  if (SuitsBf16(layer) && (on_tiles || !SuitsWinograd(layer))) return Bf16Conv(nullptr, layer);
  return SuitsWinograd(layer) ? WinogradConv(layer) : GemmConv(layer);
}

std::unique_ptr<Conv> FusedSeparableConv(const SeparableLayers& layers) {
  return SuitsBf16(layers.pointwise) ? Bf16Conv(&layers.depthwise, layers.pointwise)
                                     : SeparableConv(layers.depthwise, layers.pointwise);
}

}  // namespace libreyolo::kernels
