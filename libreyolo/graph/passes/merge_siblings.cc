#include <map>
#include <string>
#include <tuple>

#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {
namespace {

struct Siblings {
  std::vector<NodeId> activations;
  std::optional<Value> merged;
};

Value Merge(const Graph& graph, Rewriter& rewriter, const std::vector<NodeId>& activations) {
  std::vector<Value> weights, biases;
  std::string name;
  for (const NodeId activation : activations) {
    const NodeId conv = graph[activation].inputs[0];
    const ConvOperands operands = rewriter.MapConv(conv);
    weights.push_back(operands.weights);
    biases.push_back(operands.bias);
    name += (name.empty() ? "" : " + ") + graph[conv].name;
  }
  const Node& first = graph[graph[activations[0]].inputs[0]];
  const Value sums = Conv(rewriter.Map(first.inputs[0]), Concat(weights, 0), Concat(biases, 0),
                          first.get<ConvOptions>());
  return sums.graph().Add({graph[activations[0]].op, {sums.Named(name).id()}, sums.dims()});
}

}  // namespace

Graph MergeSiblingConvs(const Graph& graph) {
  const std::vector<std::vector<NodeId>> readers = graph.Readers();
  std::map<std::tuple<NodeId, int64_t, int64_t, ConvOptions, Op>, Siblings> kinds;
  std::map<NodeId, Siblings*> siblings_of;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!IsActivation(graph[id].op) || readers[graph[id].inputs[0]].size() != 1) continue;
    const Node& conv = graph[graph[id].inputs[0]];
    if (conv.op != Op::kConv || conv.get<ConvOptions>().groups != 1) continue;
    const Dims& filter = graph[conv.inputs[1]].dims;
    Siblings& siblings = kinds[{conv.inputs[0], filter[2].fixed(), filter[3].fixed(),
                                conv.get<ConvOptions>(), graph[id].op}];
    siblings.activations.push_back(id);
    siblings_of[id] = &siblings;
  }

  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const auto found = siblings_of.find(id);
    if (found == siblings_of.end() || found->second->activations.size() < 2) return std::nullopt;
    Siblings& siblings = *found->second;
    if (!siblings.merged) siblings.merged = Merge(graph, rewriter, siblings.activations);
    int64_t begin = 0;
    for (auto earlier = siblings.activations.begin(); *earlier != id; ++earlier) {
      begin += graph[*earlier].dims[1].fixed();
    }
    return Slice(*siblings.merged, 1, begin, begin + graph[id].dims[1].fixed());
  });
}

}  // namespace libreyolo::graph
