#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {

Graph FreezeStatistics(const Graph& graph, absl::FunctionRef<bool(const std::string&)> frozen) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (graph[id].op != Op::kBatchNorm || !frozen(graph[graph[id].inputs[1]].name))
      return std::nullopt;
    Node norm = graph[id];
    std::get<BatchNormOptions>(norm.options).training = false;
    for (NodeId& input : norm.inputs) input = rewriter.Map(input).id();
    return rewriter.graph().Add(std::move(norm));
  });
}

Graph WithMomentum(const Graph& graph, float momentum) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (graph[id].op != Op::kBatchNorm) return std::nullopt;
    Node norm = graph[id];
    std::get<BatchNormOptions>(norm.options).momentum = momentum;
    for (NodeId& input : norm.inputs) input = rewriter.Map(input).id();
    return rewriter.graph().Add(std::move(norm));
  });
}

}  // namespace libreyolo::graph
