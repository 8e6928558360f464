// How floats are rounded to a few bits.
#ifndef QUANT_QUANTIZER_H_
#define QUANT_QUANTIZER_H_

namespace libreyolo::quant {

enum class Code { kInt8, kE4M3, kGroupedInt, kNvfp4, kMxfp4 };

struct Quantizer {
  Code code = Code::kInt8;
  int block = 0;  // Values that share a scale, along the last axis; 0 for all of a row.
  int bits = 8;
  float scale = 0;         // If not 0, of every block. Otherwise each has its own.
  float zero_point = 0;    // For kInt8 only.
  float tensor_amax = -1;  // For kNvfp4 only. If negative, each input's own is used.
};

struct PackedWeight;

}  // namespace libreyolo::quant

#endif  // QUANT_QUANTIZER_H_
