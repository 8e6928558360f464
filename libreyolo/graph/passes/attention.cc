#include <cmath>

#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {

Graph DecomposeAttention(const Graph& graph, bool also_fused) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph[id];
    if (node.op != Op::kAttention || (node.get<AttentionOptions>().fused && !also_fused))
      return std::nullopt;
    const Axes by_head = {0, 2, 1, 3};
    const Value query = rewriter.Map(node.inputs[0]);
    const Value scaled =
        Permute(query, by_head) * (1 / std::sqrt(static_cast<float>(query.features())));
    const Value scores =
        MatMul(scaled, Permute(rewriter.Map(node.inputs[1]), {0, 2, 3, 1})).Named(node.name);
    return Permute(
        MatMul(Softmax(scores), Permute(rewriter.Map(node.inputs[2]), by_head)).Named(node.name),
        by_head);
  });
}

Graph WithFusedAttention(const Graph& graph, bool fused) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph[id];
    if (node.op != Op::kAttention) return std::nullopt;
    const auto operand = [&](int i) { return rewriter.Map(node.inputs[i]); };
    return Attention(operand(0), operand(1), operand(2), {fused}).Named(node.name);
  });
}

}  // namespace libreyolo::graph
