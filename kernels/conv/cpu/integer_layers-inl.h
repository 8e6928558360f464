// The convolutions that quantized layers are made of.
#if defined(KERNELS_CONV_CPU_INTEGER_LAYERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_CONV_CPU_INTEGER_LAYERS_INL_H_
#undef KERNELS_CONV_CPU_INTEGER_LAYERS_INL_H_
#else
#define KERNELS_CONV_CPU_INTEGER_LAYERS_INL_H_
#endif

#include <memory>
#include <span>
#include <vector>

#include "hwy/highway.h"
#include "kernels/conv/conv.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

// What an int8 layer has in place of its float weights.
struct IntegerWeights {
  const int8_t* codes;        // In the shape of the layer's weights.
  std::vector<float> scales;  // For each output channel: the value of a sum of 1.
  CodingTable input;
  bool scales_pixels = false;  // As StageScaledPixels does, with the factors of `input`.
};

// Sums exactly in int32. `depthwise`, if not null, comes first, and is in floats.
std::unique_ptr<Conv> MakeIntegerDirect(const ConvLayer* depthwise, const ConvLayer& layer,
                                        IntegerWeights weights);

// Unless `coding` is empty, the layer's weights apply to the levels of its input.
std::unique_ptr<Conv> MakeWinograd(const ConvLayer& layer, CodingTable coding);

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
