#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {

Graph ConvolveBeforeUpsampling(const Graph& graph) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& conv = graph[id];
    if (!IsPointwise(graph, id) || !rewriter.IsPrivate(conv.inputs[0], Op::kConcat)) {
      return std::nullopt;
    }
    const Node& concat = graph[conv.inputs[0]];
    if (concat.get<AxisOptions>().axis != 1 ||
        !rewriter.IsPrivate(concat.inputs[0], Op::kUpsample)) {
      return std::nullopt;
    }
    const Value small = rewriter.Map(graph[concat.inputs[0]].inputs[0]);
    const Value weights = rewriter.Map(conv.inputs[1]);
    const Value part = Conv(small, Slice(weights, 1, 0, small.channels()), std::nullopt);

    std::vector<Value> others;
    for (size_t i = 1; i < concat.inputs.size(); ++i)
      others.push_back(rewriter.Map(concat.inputs[i]));
    std::optional<Value> bias;
    if (conv.inputs.size() > 2) bias = rewriter.Map(conv.inputs[2]);
    const Value rest =
        Conv(Concat(others), Slice(weights, 1, small.channels(), weights.dim(1)), bias);
    return rest.Named(conv.name) +
           Upsample(part.Named(conv.name + " (before upsampling)"), rest.width() / small.width());
  });
}

}  // namespace libreyolo::graph
