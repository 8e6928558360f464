#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {

namespace {

// Finds the nodes that equal one convolution, and builds it.
class Branches {
 public:
  explicit Branches(const Graph& graph)
      : graph_(graph), readers_(graph.Readers()), forms_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!graph[id].constant) forms_[id] = FormOf(id);
    }
  }

  std::optional<Value> Merged(Rewriter& rewriter, NodeId id) const {
    if (!forms_[id] || forms_[id]->conv == kNone || forms_[id]->conv == id) return std::nullopt;
    const Node& widest = graph_[forms_[id]->conv];
    const auto [weights, bias] = Filter(rewriter, id, *forms_[id]);
    return Conv(rewriter.Map(forms_[id]->input), weights, bias, widest.get<ConvOptions>())
        .Named(widest.name);
  }

 private:
  static constexpr NodeId kNone = -1;
  struct Form {
    NodeId input;
    NodeId conv = kNone;  // That with the largest filter. Without one, each pixel is only scaled.
  };

  bool IsPerChannel(NodeId id) const {
    const Dims& dims = graph_[id].dims;
    const Dim channels = dims.size() < 3 ? 1 : dims[dims.size() - 3];
    return graph_[id].constant && channels == ElementCount(ShapeForBatch(dims, 1));
  }

  bool IsPacked(NodeId id) const {
    return graph_[id].op == Op::kPacked ||
           std::ranges::any_of(graph_[id].inputs, [&](NodeId in) { return IsPacked(in); });
  }

  const Dims& TapsOf(NodeId conv) const { return graph_[graph_[conv].inputs[1]].dims; }

  // Whether the taps of `small` are the centre of those of `large`, or all of them.
  bool FitsIn(NodeId small, NodeId large) const {
    const Dims& taps = TapsOf(large);
    const auto& outer = graph_[large].get<ConvOptions>();
    if (taps[2] != taps[3] || taps[2].fixed() % 2 == 0 || !outer.axes_alike()) return false;
    const int64_t reach = taps[2].fixed() / 2 * outer.dilation;
    if (small == kNone)
      return outer.stride == 1 && outer.padding == reach && !IsPacked(graph_[large].inputs[1]);
    const auto& inner = graph_[small].get<ConvOptions>();
    return (TapsOf(small) == taps && inner == outer) ||
           (TapsOf(small)[2] == 1 && TapsOf(small)[3] == 1 && inner.axes_alike() &&
            inner.stride == outer.stride && inner.groups == outer.groups &&
            outer.padding == inner.padding + reach);
  }

  // A node that others read too has to be computed anyway.
  Form Operand(NodeId id) const {
    return forms_[id] && readers_[id].size() == 1 ? *forms_[id] : Form{id};
  }

  std::optional<Form> FormOf(NodeId id) const {
    const Node& node = graph_[id];
    if (node.op == Op::kConv) return Form{node.inputs[0], id};
    if ((node.op != Op::kAdd && node.op != Op::kMultiply) || node.dims.size() != 4 ||
        node.dims != graph_[node.inputs[0]].dims)
      return std::nullopt;
    const Form a = Operand(node.inputs[0]), b = Operand(node.inputs[1]);
    if (IsPerChannel(node.inputs[1]))
      return a.conv != kNone && IsPacked(graph_[a.conv].inputs[1]) ? std::nullopt
                                                                   : std::optional(a);
    if (node.op != Op::kAdd || a.input != b.input || node.dims != graph_[node.inputs[1]].dims)
      return std::nullopt;
    if (a.conv != kNone && FitsIn(b.conv, a.conv)) return a;
    return b.conv != kNone && FitsIn(a.conv, b.conv) ? std::optional(b) : std::nullopt;
  }

  // The weights and bias of one part of `whole`, in the shape of its widest convolution.
  std::pair<Value, Value> Filter(Rewriter& rewriter, NodeId id, Form whole) const {
    const Shape taps = ShapeForBatch(TapsOf(whole.conv), 1);
    Graph& graph = rewriter.graph();
    const auto centred = [&](Value weights) {
      const int64_t middle = taps[2] * taps[3] / 2;
      return weights.dim(2) == taps[2]
                 ? weights
                 : weights * Table(graph, {taps[2], taps[3]}, [&](int i) { return i == middle; });
    };
    if (id == whole.input) {
      const Value same = Table(graph, {taps[0], taps[1], 1, 1},
                               [&](int i) { return i / taps[1] % taps[1] == i % taps[1]; });
      return {centred(same), Expand(Scalar(graph, 0), {taps[0]})};
    }
    const Node& node = graph_[id];
    if (node.op == Op::kConv) {
      const ConvOperands conv = rewriter.MapConv(id);
      return {centred(conv.weights), conv.bias};
    }
    const auto [weights, bias] = Filter(rewriter, node.inputs[0], whole);
    if (!graph_[node.inputs[1]].constant) {
      const auto [more_weights, more_bias] = Filter(rewriter, node.inputs[1], whole);
      return {weights + more_weights, bias + more_bias};
    }
    const int64_t count = ElementCount(ShapeForBatch(graph_[node.inputs[1]].dims, 1));
    const Value numbers = Reshape(rewriter.Map(node.inputs[1]), {count});
    if (node.op == Op::kAdd) return {weights, bias + numbers};
    return {weights * Reshape(numbers, {count, 1, 1, 1}), bias * numbers};
  }

  const Graph& graph_;
  const std::vector<std::vector<NodeId>> readers_;
  std::vector<std::optional<Form>> forms_;
};

}  // namespace

Graph MergeParallelBranches(const Graph& graph) {
  const Branches branches(graph);
  return Rewriter::Apply(
      graph, [&](Rewriter& rewriter, NodeId id) { return branches.Merged(rewriter, id); });
}

}  // namespace libreyolo::graph
