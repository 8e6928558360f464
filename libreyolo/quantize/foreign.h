// Quantizing an ONNX file from another trainer, which gives another ONNX file.
#ifndef LIBREYOLO_QUANTIZE_FOREIGN_H_
#define LIBREYOLO_QUANTIZE_FOREIGN_H_

#include "libreyolo/quantize.h"

namespace libreyolo::quantize {

absl::StatusOr<Quantized> QuantizeForeign(const Model& model, const QuantizeOptions& options);

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_FOREIGN_H_
