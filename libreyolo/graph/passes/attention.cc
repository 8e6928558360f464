#include <algorithm>
#include <cstdint>
#include <vector>

#include "libreyolo/graph/decompose.h"
#include "libreyolo/graph/op_table.h"
#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {
namespace {

Value Decompose(Rewriter& rewriter, const Node& node) {
  std::vector<Value> inputs;
  inputs.reserve(node.inputs.size());
  for (const NodeId input : node.inputs) inputs.push_back(rewriter.Map(input));
  return DefinitionOf(node.op).decompose(node, inputs);
}

}  // namespace

Graph DecomposeAttention(const Graph& graph, bool also_fused) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph[id];
    if (node.op != Op::kAttention || (node.get<AttentionOptions>().fused && !also_fused))
      return std::nullopt;
    return Decompose(rewriter, node);
  });
}

Graph SplitUnfusedAttention(const Graph& graph) {
  constexpr int64_t kManyScores = 1 << 22, kScoresInCache = 1 << 20;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph[id];
    if (node.op != Op::kAttention || node.get<AttentionOptions>().fused || node.inputs.size() > 3)
      return std::nullopt;
    const Value query = rewriter.Map(node.inputs[0]), key = rewriter.Map(node.inputs[1]),
                value = rewriter.Map(node.inputs[2]);
    const int64_t queries = query.dim(1), scores = queries * key.dim(1);
    if (scores < kManyScores) return std::nullopt;
    const int64_t blocks = std::min(queries, scores / kScoresInCache);
    std::vector<Value> heads;
    for (int head = 0; head < query.dim(2); ++head) {
      const auto own = [&](Value x) { return Slice(x, 2, head, head + 1); };
      // Shared by the runs, so that the keys are transposed once.
      const Value keys = KeysByFeature(own(key)), values = ValuesByHead(own(value));
      std::vector<Value> parts;
      for (int64_t i = 0; i < blocks; ++i) {
        const Value run = Slice(own(query), 1, i * queries / blocks, (i + 1) * queries / blocks);
        parts.push_back(
            WeightedValues(AttentionScores(run, keys).Named(node.name), values, node.name));
      }
      heads.push_back(Concat(parts, 1));
    }
    return Concat(heads, 2);
  });
}

Graph DecomposeDeform(const Graph& graph) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph[id];
    if (node.op != Op::kDeform) return std::nullopt;
    return Decompose(rewriter, node);
  });
}

Graph WithFusedAttention(const Graph& graph, bool fused) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph[id];
    if (node.op != Op::kAttention) return std::nullopt;
    Node flagged = node;
    flagged.options = AttentionOptions{fused};
    for (NodeId& input : flagged.inputs) input = rewriter.Map(input).id();
    return rewriter.graph().Add(std::move(flagged));
  });
}

}  // namespace libreyolo::graph
