#include "libreyolo/backends/cpu/weights.h"

#include "absl/strings/str_cat.h"
#include "kernels/conv/cpu/conv.h"
#include "libreyolo/graph/evaluate.h"

namespace libreyolo::cpu {
namespace {

std::string Key(const graph::Graph& graph, const ActivatedConv& conv) {
  const graph::Node& node = graph[conv.node];
  const auto [stride, padding, dilation, groups] = node.get<graph::ConvOptions>();
  std::string key = absl::StrCat(stride, ",", padding, ",", dilation, ",", groups, ",",
                                 static_cast<int>(conv.activation), ":");
  for (size_t i = 1; i < node.inputs.size(); ++i) key += graph::ConstantKey(graph, node.inputs[i]);
  return key;
}

kernels::ConvLayer Layer(const graph::Graph& graph, const ActivatedConv& conv,
                         const StateDict& parameters) {
  const graph::Node& node = graph[conv.node];
  const auto [stride, padding, dilation, groups] = node.get<graph::ConvOptions>();
  const Tensor bias = node.inputs.size() > 2
                          ? graph::Evaluate(graph, node.inputs[2], parameters)
                          : Tensor::Zeros(DType::kFloat32, {node.dims[1].fixed()});
  return {graph::Evaluate(graph, node.inputs[1], parameters),
          bias,
          stride,
          padding,
          dilation,
          groups,
          conv.activation};
}

}  // namespace

const kernels::Conv& Weights::Packed(const graph::Graph& graph, const FusedConv& fused) {
  std::string key = Key(graph, fused.conv);
  if (fused.depthwise) absl::StrAppend(&key, " after ", Key(graph, *fused.depthwise));
  std::unique_lock lookup(mutex_);
  Entry& entry = entries_[std::move(key)];
  lookup.unlock();

  const std::lock_guard packing(entry.packing);
  if (entry.conv) return *entry.conv;
  const kernels::ConvLayer layer = Layer(graph, fused.conv, parameters_);
  if (kernels_ == KernelSet::kReference) {
    entry.conv = kernels::ReferenceConv(layer);
  } else if (fused.depthwise) {
    entry.conv = kernels::SeparableConv(Layer(graph, *fused.depthwise, parameters_), layer);
  } else {
    entry.conv = kernels::FastestConv(layer);
  }
  return *entry.conv;
}

}  // namespace libreyolo::cpu
