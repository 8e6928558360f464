#include "libreyolo/graph/passes/w8a8.h"

#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"

namespace libreyolo::graph {
namespace {

struct WeightSearch {
  void Visit(const Graph& graph, NodeId id) {
    const Node& node = graph[id];
    if (node.dims.size() < 2) return;
    const int64_t size = ElementCount(ShapeForBatch(node.dims, 1));
    if (node.op == Op::kParameter && size > largest_size) {
      largest = &node;
      largest_size = size;
    }
    has_sum = has_sum || node.op == Op::kAdd;
    for (const NodeId input : node.inputs) Visit(graph, input);
  }

  const Node* largest = nullptr;
  int64_t largest_size = 0;
  bool has_sum = false;
};

// Shaped to meet the channels of a map or a filter of four axes, or else the last axis.
Value FactorsFor(Graph& graph, const QuantizedModule& module, size_t axes) {
  const Value factors = Constant(graph, *module.factors);
  return axes == 4 ? Reshape(factors, {factors.dim(0), 1, 1}) : factors;
}

Value RoundedByRow(Value weights) {
  const Shape shape = ShapeForBatch(weights.dims(), 1);
  const Value matrix = Reshape(weights, {shape[0], ElementCount(shape) / shape[0]});
  const FakeQuantOptions by_row = {.of_weights = true};
  return Reshape(weights.graph().Add({Op::kFakeQuant, {matrix.id()}, matrix.dims(), by_row}),
                 weights.dims());
}

}  // namespace

std::string_view ModuleNameOf(std::string_view parameter) {
  constexpr std::string_view kSuffix = ".weight";
  if (parameter.ends_with(kSuffix)) parameter.remove_suffix(kSuffix.size());
  return parameter;
}

std::optional<FoldedLayer> FoldedLayerAt(const Graph& folded, NodeId id) {
  const Node& layer = folded[id];
  if ((layer.op != Op::kConv && layer.op != Op::kLinear) || layer.constant ||
      layer.get<ConvOptions>().groups != 1)
    return std::nullopt;
  const Dims& filter = folded[layer.inputs[1]].dims;
  WeightSearch search;
  search.Visit(folded, layer.inputs[1]);
  if (!search.largest || search.largest->dims[1] != filter[1] ||
      search.largest->dims.size() != filter.size())
    return std::nullopt;
  return FoldedLayer{search.largest->name, search.has_sum};
}

Graph WithW8a8(const Graph& graph, const QuantizedModules& modules) {
  const Graph folded = FoldForInference(graph);
  const auto module_of = [&](std::string_view parameter) {
    const auto found = modules.find(ModuleNameOf(parameter));
    return found == modules.end() ? nullptr : &found->second;
  };
  // Layers that saw one input in calibration have equal factors, and share its rounding.
  std::map<std::tuple<NodeId, float, std::vector<float>>, Value> roundings;
  return Rewriter::Apply(folded, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    Graph& result = rewriter.graph();
    Node node = folded[id];
    if (node.op == Op::kParameter) {
      const QuantizedModule* module = module_of(node.name);
      if (!module || !module->weights) return std::nullopt;
      return result.Add({Op::kPacked, {}, node.dims, module->weights, node.name}) *
             FactorsFor(result, *module, node.dims.size());
    }
    const std::optional<FoldedLayer> layer = FoldedLayerAt(folded, id);
    const QuantizedModule* module = layer ? module_of(layer->parameter) : nullptr;
    if (!module) return std::nullopt;

    const Value input = rewriter.Map(node.inputs[0]), weights = rewriter.Map(node.inputs[1]);
    const Value factors = FactorsFor(result, *module, weights.dims().size());
    const quant::Quantizer& quantizer = module->input->quantizer;
    const std::span<const float> numbers = module->factors->floats();
    const std::tuple key(input.id(), quantizer.zero_point,
                         std::vector(numbers.begin(), numbers.end()));
    if (!roundings.contains(key))
      roundings.emplace(key, RoundedForInt8(input * factors, quantizer));
    node.inputs[0] = roundings.at(key).id();
    node.inputs[1] = RoundedByRow(weights / factors).id();
    if (node.inputs.size() > 2) node.inputs[2] = rewriter.Map(node.inputs[2]).id();
    return result.Add(std::move(node));
  });
}

}  // namespace libreyolo::graph
