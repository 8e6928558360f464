#include "libreyolo/graph/passes/quantize.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/passes.h"
#include "libreyolo/graph/passes/rewriter.h"
#include "libreyolo/graph/passes/w8a8.h"
#include "quant/packing.h"

namespace libreyolo::graph {
namespace {

std::string_view OwnerOf(const Node& weight) {
  constexpr std::string_view kSuffix = ".weight";
  const bool named =
      (weight.op == Op::kParameter || weight.op == Op::kPacked) && weight.name.ends_with(kSuffix);
  return std::string_view(weight.name).substr(0, named ? weight.name.size() - kSuffix.size() : 0);
}

}  // namespace

std::string_view ModuleOf(const Graph& graph, NodeId id) {
  return graph[id].op == Op::kConv || graph[id].op == Op::kLinear
             ? OwnerOf(graph[graph[id].inputs[1]])
             : "";
}

namespace {

Value Simulated(Graph& graph, const Node& parameter, const Packed& packed) {
  FakeQuantOptions rounding = {packed->quantizer, false, true};
  const bool one_scale = std::exchange(rounding.quantizer.scale, 0) != 0;
  const int64_t rows = one_scale ? 1 : packed->shape[0];
  const Value matrix = Reshape(graph.Add(parameter), {rows, ElementCount(packed->shape) / rows});
  return Reshape(graph.Add({Op::kFakeQuant, {matrix.id()}, matrix.dims(), rounding}),
                 parameter.dims);
}

Value Stored(Graph& graph, const Node& parameter, const Packed& packed) {
  return graph.Add({Op::kPacked, {}, parameter.dims, packed, parameter.name});
}

Graph Quantized(const Graph& graph, const QuantizedModules& modules, decltype(Stored)* weights) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (const auto owner = modules.find(OwnerOf(graph[id])); owner != modules.end())
      return weights(rewriter.graph(), graph[id], owner->second.weights);
    const auto module = modules.find(ModuleOf(graph, id));
    if (module == modules.end() || !module->second.input) return std::nullopt;
    Node layer = graph[id];
    for (NodeId& input : layer.inputs) input = rewriter.Map(input).id();
    layer.inputs[0] = rewriter.graph()
                          .Add({Op::kFakeQuant,
                                {layer.inputs[0]},
                                rewriter.graph()[layer.inputs[0]].dims,
                                *module->second.input,
                                layer.name})
                          .id();
    return rewriter.graph().Add(std::move(layer));
  });
}

}  // namespace

Graph WithQuantization(const Graph& graph, const QuantizedModules& modules) {
  if (!modules.empty() && modules.begin()->second.factors) return WithW8a8(graph, modules);
  return Quantized(graph, modules, Stored);
}

Graph WithSimulatedQuantization(const Graph& graph, const QuantizedModules& modules) {
  return Quantized(graph, modules, Simulated);
}

std::optional<Int8Input> Int8InputOf(const Graph& graph,
                                     const std::vector<std::vector<NodeId>>& readers,
                                     NodeId layer) {
  const NodeId rounded = graph[layer].inputs[0];
  const Node& rounding = graph[rounded];
  if (rounding.op != Op::kFakeQuant || !rounding.get<FakeQuantOptions>().int8_layer)
    return std::nullopt;
  Int8Input input = {rounding.inputs[0], std::nullopt, rounding.get<FakeQuantOptions>().quantizer,
                     readers[rounded].size() > 1, rounding.get<FakeQuantOptions>().short_rows};
  // A kernel divides the factors by the scale beforehand, which is exact only for a power of two.
  int exponent = 0;
  const float scale = input.quantizer.scale;
  const Node& product = graph[input.source];
  if ((scale != 0 && std::frexp(scale, &exponent) != 0.5f) || product.op != Op::kMultiply ||
      readers[input.source].size() != 1 || graph[product.inputs[0]].dims != product.dims)
    return input;
  const Dims by_channel =
      graph[layer].op == Op::kConv ? Dims{product.dims[1], 1, 1} : Dims{product.dims.back()};
  const Node& factors = graph[product.inputs[1]];
  if (factors.constant && factors.dims == by_channel && by_channel != Dims{1}) {
    input.source = product.inputs[0];
    input.factors = product.inputs[1];
  }
  return input;
}

std::optional<std::vector<float>> ExactRowScales(const Tensor& weights) {
  std::vector<float> scales;
  const size_t length = weights.size() / weights.shape()[0];
  for (auto rest = weights.floats(); !rest.empty(); rest = rest.subspan(length)) {
    const std::span<const float> row = rest.first(length);
    float largest = 0;
    for (const float value : row) largest = std::max(largest, std::abs(value));
    const auto fits = [&](int levels) {
      return std::ranges::all_of(row, [&](float value) {
        const float level = value / largest * static_cast<float>(levels);
        return std::abs(level - std::nearbyint(level)) < 1e-3f;
      });
    };
    int levels = 127;
    while (largest > 0 && levels > 0 && !fits(levels)) --levels;
    if (levels == 0) return std::nullopt;
    scales.push_back(largest > 0 ? largest / static_cast<float>(levels) : 1);
  }
  return scales;
}

Value RoundedForInt8(Value x, const quant::Quantizer& quantizer) {
  return x.graph().Add({Op::kFakeQuant, {x.id()}, x.dims(), FakeQuantOptions{quantizer, true}});
}

Graph MergeEqualRoundings(const Graph& graph) {
  std::map<std::tuple<NodeId, float, float>, NodeId> firsts;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const auto* options = std::get_if<FakeQuantOptions>(&graph[id].options);
    if (!options || !options->int8_layer) return std::nullopt;
    const quant::Quantizer& q = options->quantizer;
    const auto [first, fresh] =
        firsts.try_emplace({graph[id].inputs[0], q.scale, q.zero_point}, id);
    return fresh ? std::nullopt : std::optional(rewriter.Map(first->second));
  });
}

}  // namespace libreyolo::graph
