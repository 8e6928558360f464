#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {
namespace {

struct Projections {
  std::vector<NodeId> layers;
  std::optional<Value> merged;
};

Value MergedProduct(const Graph& graph, Rewriter& rewriter, const std::vector<NodeId>& layers) {
  std::vector<Value> weights, biases;
  std::string name;
  for (const NodeId layer : layers) {
    const ConvOperands operands = rewriter.MapConv(layer);
    weights.push_back(operands.weights);
    biases.push_back(operands.bias);
    if (!name.ends_with(graph[layer].name)) name += (name.empty() ? "" : " + ") + graph[layer].name;
  }
  return Linear(rewriter.Map(graph[layers[0]].inputs[0]), Concat(weights, 0), Concat(biases, 0))
      .Named(name);
}

}  // namespace

Graph MergeProjections(const Graph& graph) {
  const std::vector<std::vector<NodeId>> readers = graph.Readers();
  std::map<NodeId, std::shared_ptr<Projections>> group_of;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::kAttention) continue;
    std::map<NodeId, std::shared_ptr<Projections>> by_input;
    for (int i = 0; i < 3; ++i) {
      NodeId layer = graph[id].inputs[i];
      while (graph[layer].op == Op::kReshape && readers[layer].size() == 1)
        layer = graph[layer].inputs[0];
      const Node& node = graph[layer];
      if (node.op != Op::kLinear || node.constant || readers[layer].size() != 1 ||
          !HasFoldableWeights(graph, layer))
        continue;
      std::shared_ptr<Projections>& group = by_input[node.inputs[0]];
      if (!group) group = std::make_shared<Projections>();
      group->layers.push_back(layer);
      group_of[layer] = group;
    }
  }

  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const auto found = group_of.find(id);
    if (found == group_of.end() || found->second->layers.size() < 2) return std::nullopt;
    Projections& group = *found->second;
    if (!group.merged) group.merged = MergedProduct(graph, rewriter, group.layers);
    int64_t begin = 0;
    for (auto earlier = group.layers.begin(); *earlier != id; ++earlier)
      begin += graph[*earlier].dims.back().fixed();
    return Features(*group.merged, begin, begin + graph[id].dims.back().fixed());
  });
}

}  // namespace libreyolo::graph
