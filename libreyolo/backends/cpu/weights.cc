#include "libreyolo/backends/cpu/weights.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/builtin.h"
#include "kernels/common/cpu_features.h"
#include "kernels/quant/execute/execute.h"
#include "libreyolo/graph/evaluate.h"
#include "libreyolo/graph/op_table.h"

namespace libreyolo::cpu {
namespace {

std::string Key(const graph::Graph& graph, const ActivatedConv& conv) {
  const graph::Node& node = graph[conv.node];
  const auto& options = node.get<graph::ConvOptions>();
  std::string key =
      absl::StrCat(options.stride, ",", options.padding, ",", options.dilation, ",", options.groups,
                   ",", options.strides()[0], ",", options.paddings()[0], ",",
                   static_cast<int>(conv.activation), ":");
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
  return {.weights = weights.Reshaped(shape),
          .bias = bias,
          .stride = options.stride,
          .padding = options.padding,
          .dilation = options.dilation,
          .groups = options.groups,
          .response = {conv.activation, scalar(conv.scale, 1), scalar(conv.shift, 0)},
          .row_stride = options.row_stride,
          .row_padding = options.row_padding};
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

Weights::Weights(StateDict parameters, KernelSet kernel_set, bool half,
                 std::shared_ptr<PackedLayers> shared)
    : parameters_(std::move(parameters)), shared_(std::move(shared)) {
  kernels::RegisterBuiltinKernels();
  generation_ = kernels::RegistryGeneration();
  kernels_ = kernels::ReferencesOnly() ? KernelSet::kReference : kernel_set;
  half_ = half && kernels_ == KernelSet::kFast;
  if (half_) kernels::RequestAmx();
  multiplies_bf16_ = half_ && (kernels::ActiveCpuFeatures() & kernels::kBf16Products);
}

const kernels::Conv& Weights::Packed(const graph::Graph& graph, const FusedConv& fused,
                                     int64_t output_pixels, bool network_is_quantized) {
  // Other layers are packed alike for every size, so plans can share them.
  const graph::Dims& filter = graph[graph[fused.conv.node].inputs[1]].dims;
  const bool few_pixels =
      output_pixels <= kernels::ConvLayer::kFewPixels && filter.size() == 4 && filter.back() == 3;
  std::string key = Key(graph, fused.conv) + (few_pixels ? " on few pixels" : "");
  if (network_is_quantized) key += " among quantized layers";
  if (fused.int8) {
    const quant::Quantizer& q = fused.int8->quantizer;
    absl::StrAppendFormat(&key, " of levels %a %a ", q.scale, q.zero_point);
    if (fused.int8->factors) key += graph::ConstantKey(graph, *fused.int8->factors);
  }
  if (fused.depthwise) absl::StrAppend(&key, " after ", Key(graph, *fused.depthwise));
  absl::StrAppend(&key, " in generation ", generation_);
  PackedLayers& layers =
      shared_ && IsFromParameters(graph, graph[fused.conv.node].inputs[1]) ? *shared_ : own_;
  return layers.Get(std::move(key),
                    [&] { return Pack(graph, fused, few_pixels, network_is_quantized); });
}

std::unique_ptr<kernels::Conv> Weights::Pack(const graph::Graph& graph, const FusedConv& fused,
                                             bool few_pixels, bool network_is_quantized) const {
  kernels::ConvLayer layer = Layer(graph, fused.conv, parameters_);
  layer.allow_bf16 = half_ && (kernels::ActiveCpuFeatures() & kernels::kHalfProducts) &&
                     !graph::NeedsFloat32(graph[fused.conv.node]);
  layer.few_pixels = few_pixels;
  layer.same_on_every_cpu = network_is_quantized;
  layer.rough_activation = multiplies_bf16_ || (half_ && fused.int8);
  std::optional<kernels::ConvLayer> depthwise;
  if (fused.depthwise) {
    depthwise = Layer(graph, *fused.depthwise, parameters_);
    depthwise->rough_activation = layer.rough_activation;
  }
  if (fused.int8) return PackInt8(graph, fused, layer, depthwise);
  const auto* packed = std::get_if<graph::Packed>(&graph[graph[fused.conv.node].inputs[1]].options);
  if (packed && (*packed)->quantizer.bits < 8) {
    const kernels::PackedLayer narrow = {*packed, layer.bias, layer.response};
    return Choose(kernels::PackedLinearSlot(), narrow)->run(narrow);
  }
  if (depthwise) {
    const kernels::SeparableLayers layers = {*depthwise, layer};
    return Choose(kernels::SeparableConvSlot(), layers)->run(layers);
  }
  return Choose(layer.is_special() ? kernels::SpecialConvSlot() : kernels::ConvSlot(), layer)
      ->run(layer);
}

std::unique_ptr<kernels::Conv> Weights::PackInt8(
    const graph::Graph& graph, const FusedConv& fused, const kernels::ConvLayer& layer,
    std::optional<kernels::ConvLayer> depthwise) const {
  const auto numbers = [](const Tensor& tensor) {
    return std::vector(tensor.floats().begin(), tensor.floats().end());
  };
  kernels::ScaledInt8Layer int8 = {
      .layer = layer, .input = fused.int8->quantizer, .depthwise = std::move(depthwise)};
  if (fused.int8->factors)
    int8.input_factors = numbers(graph::Evaluate(graph, *fused.int8->factors, parameters_));
  // Some of a layer's input channels keep the scales that all of them were rounded with.
  if (const graph::Node& weights = graph[graph[fused.conv.node].inputs[1]];
      weights.op == graph::Op::kSlice && weights.get<graph::AxisOptions>().axis == 1) {
    const Tensor whole = graph::Evaluate(graph, weights.inputs[0], parameters_);
    int8.weight_scales = numbers(quant::PackedWeight::Of(whole, {}).scales);
  }
  if (fused.int8->short_rows)
    int8.weight_scales = graph::ExactRowScales(layer.weights).value_or(int8.weight_scales);
  // Without a product of bytes, Winograd's algorithm in floats is faster than integers.
  int8.allow_float_sums = kernels::ConvShape(layer).same_3x3() &&
                          !(kernels::ActiveCpuFeatures() & kernels::kByteProducts);
  if (int8.input.scale == 0 || int8.depthwise || int8.allow_float_sums ||
      !int8.input_factors.empty() || !int8.weight_scales.empty())
    return Choose(kernels::ScaledInt8ConvSlot(), int8)->run(int8);
  const kernels::Int8Layer plain = {layer, int8.input};
  return Choose(kernels::Int8ConvSlot(), plain)->run(plain);
}

}  // namespace libreyolo::cpu
