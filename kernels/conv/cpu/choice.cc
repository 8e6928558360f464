#include "kernels/conv/cpu/conv.h"

namespace libreyolo::kernels {

std::unique_ptr<Conv> FastestConv(const ConvLayer& layer) {
  const ConvShape shape(layer);
  if (shape.depthwise()) return DepthwiseConv(layer);
  const bool winograd_applies = shape.height == 3 && shape.width == 3 && shape.stride == 1 &&
                                shape.dilation == 1 && shape.padding == 1;
  // With fewer channels, the transforms cost more than the multiplications that they save.
  // On few pixels, so does reading weights that are four times as large.
  if (winograd_applies && shape.group_inputs() >= 8 && !layer.few_pixels)
    return WinogradConv(layer);
  return GemmConv(layer);
}

}  // namespace libreyolo::kernels
