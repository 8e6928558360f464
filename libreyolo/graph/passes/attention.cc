#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {
namespace {

const Axes kByHead = {0, 2, 1, 3}, kByFeature = {0, 2, 3, 1};

Value Scores(Value query, Value keys_by_feature) {
  return MatMul(Permute(query, kByHead) * (1 / std::sqrt(static_cast<float>(query.features()))),
                keys_by_feature);
}

Value Mix(Value scores, Value values_by_head, const std::string& name) {
  return Permute(MatMul(Softmax(scores), values_by_head).Named(name), kByHead);
}

}  // namespace

Graph DecomposeAttention(const Graph& graph, bool also_fused) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph[id];
    if (node.op != Op::kAttention || (node.get<AttentionOptions>().fused && !also_fused))
      return std::nullopt;
    const Value query = rewriter.Map(node.inputs[0]);
    Value scores =
        Scores(query, Permute(rewriter.Map(node.inputs[1]), kByFeature)).Named(node.name);
    for (size_t i = 3; i < node.inputs.size(); ++i) {
      const Value term = rewriter.Map(node.inputs[i]);
      const Dims dims = scores.dims();
      if (term.batch() == dims[0] || term.dim(0) == 1) {
        scores = scores + term;
      } else {
        const Dim rounds = Dim::Batch() * (dims[0].ForBatch(1) / term.dim(0));
        scores =
            Reshape(Reshape(scores, {rounds, term.dim(0), dims[1], dims[2], dims[3]}) + term, dims);
      }
    }
    return Mix(scores, Permute(rewriter.Map(node.inputs[2]), kByHead), node.name);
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
      const Value keys = Permute(own(key), kByFeature), values = Permute(own(value), kByHead);
      std::vector<Value> parts;
      for (int64_t i = 0; i < blocks; ++i) {
        const Value run = Slice(own(query), 1, i * queries / blocks, (i + 1) * queries / blocks);
        parts.push_back(Mix(Scores(run, keys).Named(node.name), values, node.name));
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
    const Value value = rewriter.Map(node.inputs[0]), weights = rewriter.Map(node.inputs[2]);
    const int heads = value.dim(2), depth = value.dim(3), queries = weights.dim(1),
              points = weights.dim(3);
    const Dim maps = value.batch() * heads;
    const Value tokens = Permute(value, {0, 2, 3, 1});
    const Value grid = Reshape(Permute(rewriter.Map(node.inputs[1]) * 2 + -1, {0, 2, 1, 3, 4}),
                               {maps, queries, points, 2});
    std::vector<Value> samples;
    int token = 0, point = 0;
    for (const auto [height, width, count] : node.get<SampledLevels>()) {
      const Value level = Features(tokens, token, token + height * width);
      samples.push_back(GridSample(Reshape(level, {maps, depth, height, width}),
                                   Slice(grid, 2, point, point + count)));
      token += height * width;
      point += count;
    }
    const Value sums = RowSum(Concat(samples, 3) *
                              Reshape(Permute(weights, {0, 2, 1, 3}), {maps, 1, queries, points}));
    return Permute(Reshape(sums, {value.batch(), heads, depth, queries}), {0, 3, 1, 2});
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
