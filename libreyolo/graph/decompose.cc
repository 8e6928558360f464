#include "libreyolo/graph/decompose.h"

#include <cmath>
#include <vector>

#include "libreyolo/graph/ops.h"

namespace libreyolo::graph {

Value KeysByFeature(Value keys) { return Permute(keys, {0, 2, 3, 1}); }
Value ValuesByHead(Value values) { return Permute(values, {0, 2, 1, 3}); }

Value AttentionScores(Value query, Value keys_by_feature) {
  return MatMul(
      Permute(query, {0, 2, 1, 3}) * (1 / std::sqrt(static_cast<float>(query.features()))),
      keys_by_feature);
}

Value WeightedValues(Value scores, Value values_by_head, const std::string& name) {
  return Permute(MatMul(Softmax(scores), values_by_head).Named(name), {0, 2, 1, 3});
}

Value AttentionAsProducts(const Node& node, std::span<const Value> inputs) {
  const Value query = inputs[0];
  Value scores = AttentionScores(query, KeysByFeature(inputs[1])).Named(node.name);
  for (size_t i = 3; i < inputs.size(); ++i) {
    const Value term = inputs[i];
    const Dims dims = scores.dims();
    if (term.batch() == dims[0] || term.dim(0) == 1) {
      scores = scores + term;
    } else {
      const Dim rounds = Dim::Batch() * (dims[0].ForBatch(1) / term.dim(0));
      scores =
          Reshape(Reshape(scores, {rounds, term.dim(0), dims[1], dims[2], dims[3]}) + term, dims);
    }
  }
  return WeightedValues(scores, ValuesByHead(inputs[2]), node.name);
}

Value DeformAsGridSamples(const Node& node, std::span<const Value> inputs) {
  const Value value = inputs[0], weights = inputs[2];
  const int heads = value.dim(2), depth = value.dim(3), queries = weights.dim(1),
            points = weights.dim(3);
  const Dim maps = value.batch() * heads;
  const Value tokens = Permute(value, {0, 2, 3, 1});
  const Value grid =
      Reshape(Permute(inputs[1] * 2 + -1, {0, 2, 1, 3, 4}), {maps, queries, points, 2});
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
}

}  // namespace libreyolo::graph
