#include "libreyolo/backends/cpu/fusion.h"

#include <utility>

#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::cpu {
namespace {

using graph::Graph;
using graph::NodeId;
using graph::Op;
using kernels::Activation;

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : graph_(graph), readers_(graph.Readers()), claimed_(graph.size()) {
    fusion_.absorbed.resize(graph.size());
  }

  Fusion Run(bool fuse) && {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const bool linear = graph_[id].op == Op::kLinear;
      if (graph_[id].constant || (graph_[id].op != Op::kConv && !linear)) continue;
      FusedConv fused = {.sources = {graph_[id].inputs[0]}, .conv = {id}};
      NodeId last = id;
      if (fuse) FuseQuantize(fused);
      if (fuse && (linear || graph::IsPointwise(graph_, id))) AbsorbProducer(fused);
      if (fuse) last = AbsorbReaders(fused);
      fusion_.convs.emplace(last, std::move(fused));
    }
    return std::move(fusion_);
  }

 private:
  bool IsPrivate(NodeId id) const { return readers_[id].size() == 1; }

  // The only reader of a node, unless another convolution has taken it.
  std::optional<NodeId> FreeReader(NodeId id) const {
    if (!IsPrivate(id) || readers_[id][0] == Graph::kOutside || claimed_[readers_[id][0]]) {
      return std::nullopt;
    }
    return readers_[id][0];
  }

  // The other operand, if the only use of `id` is a sum that does not broadcast.
  std::optional<NodeId> SummedWith(NodeId id) const {
    const std::optional<NodeId> sum = FreeReader(id);
    if (!sum || graph_[*sum].op != Op::kAdd) return std::nullopt;
    const NodeId other = graph_[*sum].inputs[graph_[*sum].inputs[0] == id ? 1 : 0];
    return graph_[other].dims == graph_[id].dims ? std::optional(other) : std::nullopt;
  }

  // The second operand, if the only use of `id` is an `op` with a single constant.
  std::optional<NodeId> ScalarOperand(NodeId id, Op op) const {
    const std::optional<NodeId> reader = FreeReader(id);
    if (!reader || graph_[*reader].op != op) return std::nullopt;
    const NodeId other = graph_[*reader].inputs[1];
    const graph::Dims& dims = graph_[other].dims;
    return graph_[other].constant && (dims.empty() || dims == graph::Dims{1}) ? std::optional(other)
                                                                              : std::nullopt;
  }

  bool IsPlainDepthwise(const FusedConv& fused) const {
    const graph::Node& conv = graph_[fused.conv.node];
    const graph::Dim groups = conv.get<graph::ConvOptions>().groups;
    return conv.op == Op::kConv && conv.get<graph::ConvOptions>().axes_alike() &&
           fused.conv.activation != Activation::kHardSwish && !fused.depthwise && !fused.addend &&
           !fused.residual && fused.sources.size() == 1 && conv.dims[1] == groups &&
           graph_[conv.inputs[0]].dims[1] == groups;
  }

  void FuseQuantize(FusedConv& fused) {
    fused.int8 = graph::Int8InputOf(graph_, readers_, fused.conv.node);
    if (!fused.int8) return;
    const NodeId rounded = std::exchange(fused.sources[0], fused.int8->source);
    fusion_.absorbed[rounded] = true;
    if (fused.int8->factors) fusion_.absorbed[graph_[rounded].inputs[0]] = true;
  }

  void AbsorbProducer(FusedConv& fused) {
    const NodeId input = fused.sources[0];
    if (!IsPrivate(input) || (fused.int8 && fused.int8->shared)) return;
    const graph::Node& producer = graph_[input];
    const auto earlier = fusion_.convs.find(input);
    if (earlier != fusion_.convs.end() && !earlier->second.int8 &&
        IsPlainDepthwise(earlier->second)) {
      fused.depthwise = earlier->second.conv;
      fused.sources = earlier->second.sources;
      fusion_.convs.erase(earlier);
      fusion_.absorbed[input] = true;
    } else if (producer.op == Op::kConcat &&
               producer.get<graph::AxisOptions>().axis ==
                   (graph_[fused.conv.node].op == Op::kLinear ? 2 : 1)) {
      fused.sources = producer.inputs;
      fusion_.absorbed[input] = true;
    }
  }

  // Returns the last node that the convolution now computes.
  NodeId AbsorbReaders(FusedConv& fused) {
    NodeId last = fused.conv.node;
    const auto advance = [&] {
      fusion_.absorbed[last] = true;
      last = readers_[last][0];
      claimed_[last] = true;
    };
    if ((fused.addend = SummedWith(last))) {
      advance();
      if (graph_[*fused.addend].op == Op::kUpsample && IsPrivate(*fused.addend)) {
        fusion_.absorbed[*fused.addend] = true;
        fused.addend = graph_[*fused.addend].inputs[0];
      }
    }
    if (const auto next = FreeReader(last); next && graph::IsActivation(graph_[*next].op)) {
      const Op op = graph_[*next].op;
      fused.conv.activation = op == Op::kSilu   ? Activation::kSilu
                              : op == Op::kRelu ? Activation::kRelu
                              : op == Op::kGelu ? Activation::kGelu
                                                : Activation::kSigmoid;
      advance();
    } else if (next && graph_[*next].op == Op::kHardSwish &&
               graph_[fused.conv.node].op == Op::kConv && !fused.int8 && !fused.depthwise) {
      fused.conv.activation = Activation::kHardSwish;
      advance();
    }
    if ((fused.conv.scale = ScalarOperand(last, Op::kMultiply))) advance();
    if ((fused.conv.shift = ScalarOperand(last, Op::kAdd))) advance();
    if ((fused.residual = SummedWith(last))) advance();
    return last;
  }

  const Graph& graph_;
  std::vector<std::vector<NodeId>> readers_;
  std::vector<bool> claimed_;
  Fusion fusion_;
};

}  // namespace

Fusion FuseConvs(const Graph& graph, bool fuse) { return Fuser(graph).Run(fuse); }

}  // namespace libreyolo::cpu
