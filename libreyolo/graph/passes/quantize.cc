#include "libreyolo/graph/passes/quantize.h"

#include <utility>

#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/rewriter.h"
#include "quant/packing.h"

namespace libreyolo::graph {
namespace {

std::string_view OwnerOf(const Node& weight) {
  constexpr std::string_view kSuffix = ".weight";
  const bool named =
      (weight.op == Op::kParameter || weight.op == Op::kPacked) && weight.name.ends_with(kSuffix);
  return std::string_view(weight.name).substr(0, named ? weight.name.size() - kSuffix.size() : 0);
}

}  // namespace

std::string_view ModuleOf(const Graph& graph, NodeId id) {
  return graph[id].op == Op::kConv || graph[id].op == Op::kLinear
             ? OwnerOf(graph[graph[id].inputs[1]])
             : "";
}

namespace {

Value Simulated(Graph& graph, const Node& parameter, const Packed& packed) {
  FakeQuantOptions rounding = {packed->quantizer, false, true};
  const bool one_scale = std::exchange(rounding.quantizer.scale, 0) != 0;
  const int64_t rows = one_scale ? 1 : packed->shape[0];
  const Value matrix = Reshape(graph.Add(parameter), {rows, ElementCount(packed->shape) / rows});
  return Reshape(graph.Add({Op::kFakeQuant, {matrix.id()}, matrix.dims(), rounding}),
                 parameter.dims);
}

Value Stored(Graph& graph, const Node& parameter, const Packed& packed) {
  return graph.Add({Op::kPacked, {}, parameter.dims, packed, parameter.name});
}

Graph Quantized(const Graph& graph, const QuantizedModules& modules, decltype(Stored)* weights) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (const auto owner = modules.find(OwnerOf(graph[id])); owner != modules.end())
      return weights(rewriter.graph(), graph[id], owner->second.weights);
    const auto module = modules.find(ModuleOf(graph, id));
    if (module == modules.end() || !module->second.input) return std::nullopt;
    Node layer = graph[id];
    for (NodeId& input : layer.inputs) input = rewriter.Map(input).id();
    layer.inputs[0] = rewriter.graph()
                          .Add({Op::kFakeQuant,
                                {layer.inputs[0]},
                                rewriter.graph()[layer.inputs[0]].dims,
                                *module->second.input,
                                layer.name})
                          .id();
    return rewriter.graph().Add(std::move(layer));
  });
}

}  // namespace

Graph WithQuantization(const Graph& graph, const QuantizedModules& modules) {
  return Quantized(graph, modules, Stored);
}

Graph WithSimulatedQuantization(const Graph& graph, const QuantizedModules& modules) {
  return Quantized(graph, modules, Simulated);
}

}  // namespace libreyolo::graph
