// Puts back together what exporters take apart, so that an imported graph gets the engine's fused
// kernels: SiLU, GELU, hard swish, LayerNorm, attention, and the biases of linear layers.
#ifndef IMPORTERS_ONNX_RECOGNIZE_H_
#define IMPORTERS_ONNX_RECOGNIZE_H_

#include "libreyolo/graph/graph.h"

namespace libreyolo::importer {

graph::Graph RecognizeComposites(const graph::Graph& graph);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_RECOGNIZE_H_
