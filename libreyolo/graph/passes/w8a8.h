// The layers of w8a8, which are those of the folded graph.
#ifndef LIBREYOLO_GRAPH_PASSES_W8A8_H_
#define LIBREYOLO_GRAPH_PASSES_W8A8_H_

#include <optional>
#include <string>
#include <string_view>

#include "libreyolo/graph/passes/quantize.h"

namespace libreyolo::graph {

// The size of a convolution's input levels, once its factors have been applied. It is a power of
// two, so that kernels may divide the factors by it, and it leaves the weights in the range of
// fp16.
inline constexpr float kW8a8Step = 1.0f / 16;

// The module of a weight: its name, without ".weight" if it ends so.
std::string_view ModuleNameOf(std::string_view parameter);

struct FoldedLayer {
  std::string parameter;  // The largest in its weights. Layers that share it share their factors.
  bool sums_branches;     // Its weights are a sum, of which that parameter is one term.
};

// Nothing unless the node is a convolution of one group or a linear layer, whose weights are made
// from a parameter with a column for each of its input channels.
std::optional<FoldedLayer> FoldedLayerAt(const Graph& folded, NodeId id);

// Folds the graph, and then quantizes the layers of `modules`. Convolutions round their input with
// kW8a8Step and the module's zero point, and linear layers with a scale for each token.
Graph WithW8a8(const Graph& graph, const QuantizedModules& modules);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_PASSES_W8A8_H_
