#include "libreyolo/graph/passes/rewriter.h"

#include <utility>

#include "libreyolo/graph/ops.h"
#include "quant/packing.h"

namespace libreyolo::graph {

Rewriter::Rewriter(const Graph& old, Rule rule)
    : old_(old), rule_(rule), readers_(old.Readers()), mapped_(old.size()), new_(old.EmptyCopy()) {}

Graph Rewriter::Apply(const Graph& graph, Rule rule) {
  Rewriter rewriter(graph, rule);
  for (const Port& input : graph.inputs()) rewriter.Map(input.node);
  for (const Port& output : graph.outputs()) {
    rewriter.new_.AddOutput(output.name, rewriter.Map(output.node));
  }
  return std::move(rewriter.new_);
}

Value Rewriter::Map(NodeId id) {
  if (!mapped_[id]) mapped_[id] = rule_(*this, id);
  if (!mapped_[id]) {
    Node node = old_[id];
    for (NodeId& input : node.inputs) input = Map(input).id();
    mapped_[id] = new_.Add(std::move(node));
  }
  return *mapped_[id];
}

ConvOperands Rewriter::MapConv(NodeId id) {
  const Node& conv = old_[id];
  return {
      Map(conv.inputs[0]), Map(conv.inputs[1]),
      conv.inputs.size() > 2
          ? Map(conv.inputs[2])
          : Constant(new_, Tensor::Zeros(DType::kFloat32, {old_[conv.inputs[1]].dims[0].fixed()})),
      conv.get<ConvOptions>()};
}

bool HasFoldableWeights(const Graph& graph, NodeId layer) {
  const Node& weights = graph[graph[layer].inputs[1]];
  return weights.op != Op::kPacked || weights.get<Packed>()->quantizer.code == quant::Code::kInt8;
}

bool IsPointwise(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op != Op::kConv) return false;
  const Dims& filter = graph[node.inputs[1]].dims;
  return filter[2] == 1 && filter[3] == 1 && node.get<ConvOptions>() == ConvOptions{};
}

}  // namespace libreyolo::graph
