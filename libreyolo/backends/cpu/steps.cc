#include "libreyolo/backends/cpu/steps.h"

#include <utility>

#include "kernels/elementwise/elementwise.h"
#include "kernels/expectation/expectation.h"
#include "kernels/pool/pool.h"
#include "libreyolo/graph/evaluate.h"

namespace libreyolo::cpu {
namespace {

using graph::Op;
using kernels::FeatureMap;

template <class Args>
Plan::Step Call(const StepContext& context, std::string_view name, kernels::KernelSlot<Args>& slot,
                Args args) {
  const auto kernel = context.weights.Choose(slot, args)->run;
  return {.name = context.graph[context.id].name,
          .kernel = name,
          .output_shape = context.write.layout.shape,
          .run = [kernel, args = std::move(args)](ThreadPool& pool) { kernel(args, pool); }};
}

Plan::Step ElementwiseStep(const StepContext& context, kernels::Function function) {
  return Call(
      context, function == kernels::Function::kCopy ? "copy" : "elementwise",
      kernels::ElementwiseSlot(),
      kernels::ElementwiseArgs(function, context.reads[0], context.reads.back(), context.write));
}

Plan::Step PoolStep(const StepContext& context, kernels::Pooling kind) {
  const auto [window, stride, padding] = context.graph[context.id].get<graph::PoolOptions>();
  const kernels::PoolArgs args = {kind,
                                  window,
                                  stride,
                                  padding,
                                  FeatureMap::Of(context.reads[0]),
                                  FeatureMap::Of(context.write)};
  return Call(context, "pool", kernels::PoolSlot(), args);
}

Plan::Step ExpectationStep(const StepContext& context) {
  const kernels::ExpectationArgs args = {FeatureMap::Of(context.reads[0]),
                                         FeatureMap::Of(context.write)};
  return Call(context, "expectation", kernels::ExpectationSlot(), args);
}

Plan::Step ConvStep(const StepContext& context, const FusedConv& fused) {
  kernels::ConvArgs args = {.output = FeatureMap::Of(context.write)};
  auto read = context.reads.begin();
  while (args.inputs.size() < fused.sources.size()) args.inputs.push_back(FeatureMap::Of(*read++));
  if (fused.addend) args.addend = FeatureMap::Of(*read++);
  if (fused.residual) args.residual = FeatureMap::Of(*read++);

  const graph::Graph& graph = context.graph;
  const auto weight_count = [&](const ActivatedConv& conv) {
    return ElementCount(graph::ShapeForBatch(graph[graph[conv.node].inputs[1]].dims, 1));
  };
  const int64_t weights =
      weight_count(fused.conv) + (fused.depthwise ? weight_count(*fused.depthwise) : 0);
  const kernels::Conv& kernel = context.weights.Packed(graph, fused);
  return {.name = graph[fused.conv.node].name,
          .kernel = kernel.name(),
          .output_shape = context.write.layout.shape,
          .flops = 2.0 * static_cast<double>(weights) * args.output.batch * args.output.pixels(),
          .run = [&kernel, args](ThreadPool& pool) { kernel.Run(args, pool); }};
}

}  // namespace

Plan::Step MakeStep(const StepContext& context, const Fusion& fusion) {
  if (const auto fused = fusion.convs.find(context.id); fused != fusion.convs.end()) {
    return ConvStep(context, fused->second);
  }
  switch (const Op op = context.graph[context.id].op) {
    case Op::kMaxPool:
      return PoolStep(context, kernels::Pooling::kMax);
    case Op::kAveragePool:
      return PoolStep(context, kernels::Pooling::kAverage);
    case Op::kBinExpectation:
      return ExpectationStep(context);
    default:
      return ElementwiseStep(context, graph::ElementwiseFunction(op).value());
  }
}

Plan::Step MakeCopyStep(const StepContext& context) {
  return ElementwiseStep(context, kernels::Function::kCopy);
}

}  // namespace libreyolo::cpu
