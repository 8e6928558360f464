#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {

Graph FoldForInference(const Graph& graph) {
  return FoldScales(MergeParallelBranches(FoldBatchNorm(graph)));
}

Graph PortableForm(const Graph& graph) {
  return FoldForInference(DecomposeDeform(DecomposeAttention(graph, /*also_fused=*/true)));
}

Graph FoldBatchNorm(const Graph& graph) {
  ABSL_CHECK(graph.mode() == Mode::kInfer);
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& norm = graph[id];
    if (norm.op != Op::kBatchNorm) return std::nullopt;
    const Value weight = rewriter.Map(norm.inputs[1]), bias = rewriter.Map(norm.inputs[2]);
    const Value mean = rewriter.Map(norm.inputs[3]), variance = rewriter.Map(norm.inputs[4]);
    const Value scale = weight / Sqrt(variance + norm.get<BatchNormOptions>().eps);
    const Value shift = bias - mean * scale;
    const Dim channels = norm.dims[1];
    if (!rewriter.IsPrivate(norm.inputs[0], Op::kConv)) {
      Dims by_channel(norm.dims.size() - 1, 1);
      by_channel[0] = channels;
      const Value scaled = rewriter.Map(norm.inputs[0]) * Reshape(scale, by_channel);
      return (scaled + Reshape(shift, by_channel)).Named(norm.name);
    }
    const Node& conv = graph[norm.inputs[0]];
    const Value input = rewriter.Map(conv.inputs[0]);
    const Value filter = rewriter.Map(conv.inputs[1]) * Reshape(scale, {channels, 1, 1, 1});
    const Value offset =
        conv.inputs.size() > 2 ? rewriter.Map(conv.inputs[2]) * scale + shift : shift;
    return Conv(input, filter, offset, conv.get<ConvOptions>()).Named(conv.name);
  });
}

Graph FoldScales(const Graph& graph) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& product = graph[id];
    if (product.op != Op::kMultiply || product.constant ||
        !rewriter.IsPrivate(product.inputs[0], Op::kLinear))
      return std::nullopt;
    if (!HasFoldableWeights(graph, product.inputs[0])) return std::nullopt;
    const Node& factors = graph[product.inputs[1]];
    if (!factors.constant || factors.dims != Dims{product.dims.back()}) return std::nullopt;
    const ConvOperands linear = rewriter.MapConv(product.inputs[0]);
    const Value scale = rewriter.Map(product.inputs[1]);
    return Linear(linear.input, linear.weights * Reshape(scale, {scale.dim(0), 1}),
                  linear.bias * scale)
        .Named(graph[product.inputs[0]].name);
  });
}

}  // namespace libreyolo::graph
