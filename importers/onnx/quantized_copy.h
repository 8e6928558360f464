// Writes an ONNX file again with int8 convolutions, as QuantizeLinear and DequantizeLinear pairs.
#ifndef IMPORTERS_ONNX_QUANTIZED_COPY_H_
#define IMPORTERS_ONNX_QUANTIZED_COPY_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "importers/onnx/file.h"

namespace libreyolo::importer {

struct QuantizableConv {
  int node;  // Its place in the file's graph.
  std::string name, input, weights;
  // It reads the image or makes an output, with no other layer in between. Those lose the most.
  bool outermost = false;
  std::vector<float> lows, highs;  // The caller measures the range of each input channel.
};

// The convolutions of one group whose weights are stored as fp32.
std::vector<QuantizableConv> QuantizableConvs(const File& file);

// Each input channel is first multiplied by a factor that shares its range with its weights, as in
// the w8a8 recipe. Throws a Refusal.
std::string QuantizedCopy(const File& file, std::span<const QuantizableConv> convs,
                          const std::map<std::string, std::string>& metadata);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_QUANTIZED_COPY_H_
