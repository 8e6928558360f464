// Putting quantization into a graph. Python's recipes come before any folding, and w8a8 after it.
#ifndef LIBREYOLO_GRAPH_PASSES_QUANTIZE_H_
#define LIBREYOLO_GRAPH_PASSES_QUANTIZE_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

struct QuantizedModule {
  Packed weights;  // In w8a8, null if they stay float until they have been added to others.
  std::optional<FakeQuantOptions> input;
  // In w8a8 alone: each input channel is multiplied by its factor, and its weights divided by it.
  std::optional<Tensor> factors;
};
using QuantizedModules = std::map<std::string, QuantizedModule, std::less<>>;  // By name.

// The module that a convolution or linear layer is a call of; empty for any other node.
std::string_view ModuleOf(const Graph& graph, NodeId id);

Graph WithQuantization(const Graph& graph, const QuantizedModules& modules);

// For training: the weights stay parameters, and are rounded at each run as `modules` were.
Graph WithSimulatedQuantization(const Graph& graph, const QuantizedModules& modules);

// How the input of a layer that computes in integers is made.
struct Int8Input {
  NodeId source;
  std::optional<NodeId> factors;  // A constant for each channel, which multiplies the source.
  quant::Quantizer quantizer;
  bool shared = false;  // Other layers read the same rounded values.
  bool short_rows = false;
};
// `readers` is graph.Readers(). Nothing for a layer in floats.
std::optional<Int8Input> Int8InputOf(const Graph& graph,
                                     const std::vector<std::vector<NodeId>>& readers, NodeId layer);

// For each row of `weights`, a scale of which all its values are multiples from -127 to 127.
// Nothing if a row has no such scale.
std::optional<std::vector<float>> ExactRowScales(const Tensor& weights);

// Rounds `x` for a layer that computes in integers.
Value RoundedForInt8(Value x, const quant::Quantizer& quantizer);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_PASSES_QUANTIZE_H_
