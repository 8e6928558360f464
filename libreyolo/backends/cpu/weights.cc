#include "libreyolo/backends/cpu/weights.h"

#include "absl/strings/str_cat.h"
#include "kernels/builtin.h"
#include "kernels/quant/execute/execute.h"
#include "libreyolo/graph/evaluate.h"

namespace libreyolo::cpu {
namespace {

std::string Key(const graph::Graph& graph, const ActivatedConv& conv) {
  const graph::Node& node = graph[conv.node];
  const auto& options = node.get<graph::ConvOptions>();
  std::string key = absl::StrCat(options.stride, ",", options.padding, ",", options.dilation, ",",
                                 options.groups, ",", static_cast<int>(conv.activation), ":");
  for (size_t i = 1; i < node.inputs.size(); ++i) key += graph::ConstantKey(graph, node.inputs[i]);
  if (conv.scale) key += "*" + graph::ConstantKey(graph, *conv.scale);
  if (conv.shift) key += "+" + graph::ConstantKey(graph, *conv.shift);
  return key;
}

kernels::ConvLayer Layer(const graph::Graph& graph, const ActivatedConv& conv,
                         const StateDict& parameters) {
  const graph::Node& node = graph[conv.node];
  const auto& options = node.get<graph::ConvOptions>();
  const Tensor weights = graph::Evaluate(graph, node.inputs[1], parameters);
  Shape shape = weights.shape();
  shape.resize(4, 1);
  const Tensor bias = node.inputs.size() > 2 ? graph::Evaluate(graph, node.inputs[2], parameters)
                                             : Tensor::Zeros(DType::kFloat32, {shape[0]});
  const auto scalar = [&](std::optional<graph::NodeId> id, float otherwise) {
    return id ? graph::Evaluate(graph, *id, parameters).floats()[0] : otherwise;
  };
  return {weights.Reshaped(shape),
          bias,
          options.stride,
          options.padding,
          options.dilation,
          options.groups,
          {conv.activation, scalar(conv.scale, 1), scalar(conv.shift, 0)}};
}

// Whether a constant is made of parameters, numbers and vectors alone. A matrix in the graph may be
// the encoding of one model's class names, which must be freed with that model.
bool IsFromParameters(const graph::Graph& graph, graph::NodeId id) {
  const graph::Node& node = graph[id];
  if (node.op == graph::Op::kConstant) return node.dims.size() <= 1;
  return std::ranges::all_of(node.inputs,
                             [&](graph::NodeId input) { return IsFromParameters(graph, input); });
}

}  // namespace

const kernels::Conv& PackedLayers::Get(std::string key,
                                       absl::FunctionRef<std::unique_ptr<kernels::Conv>()> pack) {
  std::unique_lock lookup(mutex_);
  Entry& entry = entries_[std::move(key)];
  lookup.unlock();
  const std::lock_guard packing(entry.packing);
  if (!entry.conv) entry.conv = pack();
  return *entry.conv;
}

Weights::Weights(StateDict parameters, KernelSet kernel_set, bool allow_bf16,
                 std::shared_ptr<PackedLayers> shared)
    : parameters_(std::move(parameters)), allow_bf16_(allow_bf16), shared_(std::move(shared)) {
  kernels::RegisterBuiltinKernels();
  generation_ = kernels::RegistryGeneration();
  kernels_ = kernels::ReferencesOnly() ? KernelSet::kReference : kernel_set;
}

const kernels::Conv& Weights::Packed(const graph::Graph& graph, const FusedConv& fused,
                                     int64_t output_pixels) {
  // Other layers are packed alike for every size, so plans can share them.
  const graph::Dims& filter = graph[graph[fused.conv.node].inputs[1]].dims;
  const bool few_pixels =
      output_pixels <= kernels::ConvLayer::kFewPixels && filter.size() == 4 && filter.back() == 3;
  std::string key = Key(graph, fused.conv) + (few_pixels ? " on few pixels" : "");
  absl::StrAppend(&key, fused.reads_bytes ? "<" : "", fused.writes_bytes ? ">" : "");
  if (fused.depthwise) absl::StrAppend(&key, " after ", Key(graph, *fused.depthwise));
  absl::StrAppend(&key, " in generation ", generation_);
  PackedLayers& layers =
      shared_ && IsFromParameters(graph, graph[fused.conv.node].inputs[1]) ? *shared_ : own_;
  return layers.Get(std::move(key), [&] { return Pack(graph, fused, few_pixels); });
}

std::unique_ptr<kernels::Conv> Weights::Pack(const graph::Graph& graph, const FusedConv& fused,
                                             bool few_pixels) const {
  kernels::ConvLayer layer = Layer(graph, fused.conv, parameters_);
  layer.allow_bf16 = allow_bf16_;
  layer.few_pixels = few_pixels;
  const auto* packed = std::get_if<graph::Packed>(&graph[graph[fused.conv.node].inputs[1]].options);
  if (fused.int8) {
    const kernels::Int8Layer int8 = {layer, *fused.int8, fused.reads_bytes, fused.writes_bytes};
    return Choose(kernels::Int8ConvSlot(), int8)->run(int8);
  }
  if (packed && (*packed)->quantizer.bits < 8) {
    const kernels::PackedLayer narrow = {*packed, layer.bias, layer.response};
    return Choose(kernels::PackedLinearSlot(), narrow)->run(narrow);
  }
  if (fused.depthwise) {
    const kernels::SeparableLayers layers = {Layer(graph, *fused.depthwise, parameters_), layer};
    return Choose(kernels::SeparableConvSlot(), layers)->run(layers);
  }
  return Choose(kernels::ConvSlot(), layer)->run(layer);
}

}  // namespace libreyolo::cpu
