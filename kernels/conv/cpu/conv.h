// The vectorised convolutions. Each call picks the best instruction set of this CPU.
#ifndef KERNELS_CONV_CPU_CONV_H_
#define KERNELS_CONV_CPU_CONV_H_

#include <memory>

#include "kernels/conv/conv.h"

namespace libreyolo::kernels {

// The fastest of the kernels below. The choice rests on the layer alone, so that weights are packed
// once for all input sizes.
std::unique_ptr<Conv> FastestConv(const ConvLayer& layer);

// Any layer, as a matrix product. Pointwise layers read their inputs in place.
std::unique_ptr<Conv> GemmConv(const ConvLayer& layer);

// A 3x3 layer of stride 1, dilation 1 and padding 1, by Winograd's F(4x4, 3x3): a quarter of the
// multiplications, for four times the weight memory.
std::unique_ptr<Conv> WinogradConv(const ConvLayer& layer);

// A layer with one group per channel.
std::unique_ptr<Conv> DepthwiseConv(const ConvLayer& layer);

// A depthwise layer and then a pointwise one of one group; what passes between them stays in cache.
std::unique_ptr<Conv> SeparableConv(const ConvLayer& depthwise, const ConvLayer& pointwise);

// A layer of one group in bfloat16, or on Arm in fp16, after a depthwise one unless that is null.
// The active instruction set must have one of kHalfProducts.
std::unique_ptr<Conv> Bf16Conv(const ConvLayer* depthwise, const ConvLayer& layer);

// The faster of the last two.
std::unique_ptr<Conv> FusedSeparableConv(const SeparableLayers& layers);

// Whether, in floats, Winograd's algorithm beats a matrix product.
bool SuitsWinograd(const ConvLayer& layer);

}  // namespace libreyolo::kernels

#endif  // KERNELS_CONV_CPU_CONV_H_
