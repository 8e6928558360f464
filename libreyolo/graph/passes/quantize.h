// Putting quantization into a graph, which comes before any folding.
#ifndef LIBREYOLO_GRAPH_PASSES_QUANTIZE_H_
#define LIBREYOLO_GRAPH_PASSES_QUANTIZE_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

struct QuantizedModule {
  Packed weights;
  std::optional<FakeQuantOptions> input;
};
using QuantizedModules = std::map<std::string, QuantizedModule, std::less<>>;  // By name.

// The module that a convolution or linear layer is a call of; empty for any other node.
std::string_view ModuleOf(const Graph& graph, NodeId id);

Graph WithQuantization(const Graph& graph, const QuantizedModules& modules);

// For training: the weights stay parameters, and are rounded at each run as `modules` were.
Graph WithSimulatedQuantization(const Graph& graph, const QuantizedModules& modules);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_PASSES_QUANTIZE_H_
