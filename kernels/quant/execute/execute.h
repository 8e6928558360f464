// Layers that compute with quantized weights.
#ifndef KERNELS_QUANT_EXECUTE_EXECUTE_H_
#define KERNELS_QUANT_EXECUTE_EXECUTE_H_

#include <memory>
#include <optional>
#include <vector>

#include "kernels/conv/conv.h"
#include "quant/packing.h"

namespace libreyolo::kernels {

// Rounds its input, sums exactly in int32, and scales each channel. Padding is the zero point.
struct Int8Layer {
  ConvLayer layer;  // Its weights are rounded to int8 for each channel, which they may be already.
  quant::Quantizer input;
  // Between two such layers, the first bytes of each pixel may hold its codes plus 128 instead of
  // its floats. Neither may be depthwise.
  bool reads_bytes = false;
  std::optional<quant::Quantizer> writes_bytes;
};

// An int8 layer with the freedoms of w8a8.
struct ScaledInt8Layer {
  ConvLayer layer;
  // With a scale of 0, each pixel has its own, and no zero point. The layer is then pointwise.
  quant::Quantizer input;
  // Optional, for each input channel. A value's level is the rounded value * (factor / scale), or
  // with a scale for each pixel, (value * factor) / scale.
  std::vector<float> input_factors;
  // Optional, for each output channel: its weights' step, in place of their largest over 127.
  std::vector<float> weight_scales;
  std::optional<ConvLayer> depthwise;  // In floats, before a pointwise layer of one group.
  bool allow_float_sums = false;       // They are then as exact as a float layer's.

  // The weights' codes, and their scales.
  quant::PackedWeight PackedWeights() const;
  CodingTable InputCoding() const;
};

// A pointwise layer whose weights of two or four bits stay packed.
struct PackedLayer {
  std::shared_ptr<const quant::PackedWeight> weights;
  Tensor bias;
  Response response;
};

struct UnpackArgs {
  const quant::PackedWeight* weights;  // Two or four bits each.
  float* output;
};

ConvFactorySlot<Int8Layer>& Int8ConvSlot();
ConvFactorySlot<ScaledInt8Layer>& ScaledInt8ConvSlot();
ConvFactorySlot<PackedLayer>& PackedLinearSlot();
KernelSlot<UnpackArgs>& UnpackIntGroupedSlot();
KernelSlot<UnpackArgs>& UnpackNvfp4Slot();

// As weights.Unpacked(), through a slot where there is one.
Tensor Unpack(const quant::PackedWeight& weights);

std::unique_ptr<Conv> ReferenceInt8Conv(const Int8Layer& layer);
std::unique_ptr<Conv> ReferenceScaledInt8Conv(const ScaledInt8Layer& layer);

}  // namespace libreyolo::kernels

#endif  // KERNELS_QUANT_EXECUTE_EXECUTE_H_
