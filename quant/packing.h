// Weights as codes and scales, in the layout of finalized checkpoints.
#ifndef QUANT_PACKING_H_
#define QUANT_PACKING_H_

#include "libreyolo/base/tensor.h"
#include "quant/quantizer.h"

namespace libreyolo::quant {

struct PackedWeight {
  Quantizer quantizer;
  Shape shape;  // The first axis has the rows.
  // 8-bit codes have the weight's `shape`. Narrower codes are packed as [rows, bytes], with the
  // first code in the lowest bits, and are padded to whole blocks.
  Tensor codes;
  // [rows, blocks]: float32, or for kNvfp4 E4M3, or for kMxfp4 int8 exponents.
  Tensor scales;

  // With the right types and shapes, and zeros.
  static PackedWeight Empty(const Quantizer& quantizer, Shape shape);
  // `weight` is finite. kNvfp4 takes its own amax unless the quantizer has one.
  static PackedWeight Of(const Tensor& weight, Quantizer quantizer);

  int64_t columns() const { return ElementCount(shape) / shape[0]; }
  int64_t block() const { return quantizer.block > 0 ? quantizer.block : columns(); }

  // What each block's levels are multiplied by, as float32.
  Tensor Factors() const;
  Tensor Unpacked() const;
};

}  // namespace libreyolo::quant

#endif  // QUANT_PACKING_H_
