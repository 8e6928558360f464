// Puts back together what exporters take apart, so that an imported graph gets the engine's fused
// kernels: SiLU, GELU, hard swish, LayerNorm, plain and deformable attention, and the biases of
// linear layers.
#ifndef IMPORTERS_ONNX_RECOGNIZE_H_
#define IMPORTERS_ONNX_RECOGNIZE_H_

#include <string_view>

#include "libreyolo/graph/graph.h"

namespace libreyolo::importer {

// The kind of a custom step that samples bilinearly, with zeros outside and corners not aligned. It
// takes [batch, height, width, channels] and a grid, and gives its channels last too.
inline constexpr std::string_view kPlainGridSample = "bilinear_sample";

graph::Graph RecognizeComposites(const graph::Graph& graph);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_RECOGNIZE_H_
