#include "libreyolo/graph/passes/quantize.h"

#include "libreyolo/graph/passes/rewriter.h"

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

Graph WithQuantization(const Graph& graph, const QuantizedModules& modules) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (const auto owner = modules.find(OwnerOf(graph[id])); owner != modules.end()) {
      return rewriter.graph().Add(
          {Op::kPacked, {}, graph[id].dims, owner->second.weights, graph[id].name});
    }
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

}  // namespace libreyolo::graph
