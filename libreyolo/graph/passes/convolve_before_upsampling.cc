#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/quantize.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {

Graph ConvolveBeforeUpsampling(const Graph& graph) {
  const std::vector<std::vector<NodeId>> readers = graph.Readers();
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (!IsPointwise(graph, id)) return std::nullopt;
    const Node& conv = graph[id];
    const std::optional<Int8Input> int8 = Int8InputOf(graph, readers, id);
    const NodeId input = int8 ? int8->source : conv.inputs[0];
    if (!rewriter.IsPrivate(input, Op::kConcat) || (int8 && int8->shared)) return std::nullopt;
    // Each value is rounded on its own, so the parts may be.
    const auto rounded = [&](Value part, int first_channel) {
      if (int8 && int8->factors) {
        const Value factors = rewriter.Map(*int8->factors);
        part = part * Slice(factors, 0, first_channel, first_channel + part.channels());
      }
      return int8 ? RoundedForInt8(part, int8->quantizer) : part;
    };
    const Node& concat = graph[input];
    if (concat.get<AxisOptions>().axis != 1 ||
        !rewriter.IsPrivate(concat.inputs[0], Op::kUpsample)) {
      return std::nullopt;
    }
    const Value small = rewriter.Map(graph[concat.inputs[0]].inputs[0]);
    const Value weights = rewriter.Map(conv.inputs[1]);
    const Value part =
        Conv(rounded(small, 0), Slice(weights, 1, 0, small.channels()), std::nullopt);

    std::vector<Value> others;
    for (size_t i = 1; i < concat.inputs.size(); ++i)
      others.push_back(rewriter.Map(concat.inputs[i]));
    std::optional<Value> bias;
    if (conv.inputs.size() > 2) bias = rewriter.Map(conv.inputs[2]);
    const Value rest = Conv(rounded(Concat(others), small.channels()),
                            Slice(weights, 1, small.channels(), weights.dim(1)), bias);
    return rest.Named(conv.name) +
           Upsample(part.Named(conv.name + " (before upsampling)"), rest.width() / small.width());
  });
}

}  // namespace libreyolo::graph
