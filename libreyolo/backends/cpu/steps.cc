#include "libreyolo/backends/cpu/steps.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/attention/attention.h"
#include "kernels/common/work.h"
#include "kernels/deform/deform.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/expectation/expectation.h"
#include "kernels/matmul/matmul.h"
#include "kernels/pool/pool.h"
#include "kernels/quant/simulate/simulate.h"
#include "kernels/resample/resample.h"
#include "kernels/rows/rows.h"
#include "libreyolo/backends/cpu/layout_constraints.h"
#include "libreyolo/graph/evaluate.h"

namespace libreyolo::cpu {
namespace {

using graph::Op;
using kernels::FeatureMap;
using kernels::RowFunction;

int Side(const View& view, int axis) { return static_cast<int>(view.layout.shape[axis]); }

// `token_axis` is 1 or 2; the other of those is the heads'.
kernels::Heads HeadsOf(const Operand& view, int token_axis = 1) {
  const Shape& strides = view.layout.strides;
  return {view.storage->At(view.base, view.layout.offset), strides[0], strides[token_axis],
          strides[3 - token_axis]};
}

StepInfo InfoOf(const StepContext& context, std::string_view kernel, double flops_per_output = 0) {
  const Shape& shape = context.write.layout.shape;
  constexpr std::string_view kTypeNames[] = {"fp32", "bf16", "int8"};
  return {context.graph[context.id].name, kernel, shape,
          flops_per_output * static_cast<double>(ElementCount(shape)),
          kTypeNames[static_cast<int>(context.write.storage->type)]};
}

template <class Args>
Step Call(const StepContext& context, StepInfo info, kernels::KernelSlot<Args>& slot, Args args) {
  const auto kernel = context.weights.Choose(slot, args)->run;
  return {std::move(info),
          [kernel, args = std::move(args)](ThreadPool& pool) { kernel(args, pool); }};
}

Step ElementwiseStep(const StepContext& context, kernels::Function function) {
  return Call(
      context, InfoOf(context, function == kernels::Function::kCopy ? "copy" : "elementwise"),
      kernels::ElementwiseSlot(),
      kernels::ElementwiseArgs(function, context.reads[0], context.reads.back(), context.write));
}

Step PoolStep(const StepContext& context, kernels::Pooling kind) {
  const auto [window, stride, padding, trailing_zeros] =
      context.graph[context.id].get<graph::PoolOptions>();
  const kernels::PoolArgs args = {kind,
                                  window,
                                  stride,
                                  padding,
                                  context.reads[0].map(),
                                  context.write.map(),
                                  trailing_zeros > 0};
  if (context.write.narrow())
    return Call(context, InfoOf(context, "pool"), kernels::NarrowPoolSlot(), {args});
  return Call(context, InfoOf(context, "pool"), kernels::PoolSlot(), args);
}

Step ExpectationStep(const StepContext& context) {
  const kernels::ExpectationArgs args = {FeatureMap::Of(context.reads[0]),
                                         FeatureMap::Of(context.write)};
  return Call(context, InfoOf(context, "expectation"), kernels::ExpectationSlot(), args);
}

Step RowsStep(const StepContext& context, std::string_view name, RowFunction function) {
  const std::vector<Operand>& reads = context.reads;
  const Layout in = *AsRows(reads[0].layout), out = *AsRows(context.write.layout);
  const auto* norm = std::get_if<graph::NormOptions>(&context.graph[context.id].options);
  const kernels::RowArgs args = {
      .function = function,
      .rows = static_cast<int>(in.shape[0]),
      .length = static_cast<int>(in.shape[1]),
      .input = reads[0].data(),
      .input_stride = in.strides[0],
      .output = context.write.storage->At(context.write.base, out.offset),
      .output_stride = out.strides[0],
      .weight = reads.size() > 1 ? reads[1].data() : nullptr,
      .bias = reads.size() > 2 ? reads[2].data() : nullptr,
      .eps = norm ? norm->eps : 0,
      .k = static_cast<int>(out.shape[1])};
  if (context.write.narrow()) {
    return Call(context, InfoOf(context, name), kernels::Bf16NormSlot(),
                {args, reinterpret_cast<uint16_t*>(args.output)});
  }
  return Call(context, InfoOf(context, name), kernels::RowsSlot(), args);
}

Step ResampleStep(const StepContext& context) {
  using enum kernels::Resampling;
  const auto* resize = std::get_if<graph::ResizeOptions>(&context.graph[context.id].options);
  const kernels::ResampleArgs args = {!resize                 ? kMean
                                      : resize->align_corners ? kAlignedCorners
                                                              : kBilinear,
                                      FeatureMap::Of(context.reads[0]),
                                      FeatureMap::Of(context.write)};
  return Call(context, InfoOf(context, "resample"), kernels::ResampleSlot(), args);
}

// Indices are floats here. Top-k or the graph made them, so they are in range.
Step GatherStep(const StepContext& context) {
  const FeatureMap from = FeatureMap::Of(context.reads[0]), to = FeatureMap::Of(context.write);
  const int64_t index_stride = Side(context.reads[1], 0) == 1 ? 0 : to.width;
  return {InfoOf(context, "gather"), [=, indices = context.reads[1].data()](ThreadPool& pool) {
            const kernels::Blocks blocks(to.width, 1, 1024, 1);
            pool.ParallelFor(int64_t{to.batch} * blocks.count(), [&](int64_t task) {
              const int image = static_cast<int>(task / blocks.count());
              const auto [begin, end] = blocks[task % blocks.count()];
              for (int i = begin; i < end; ++i) {
                const auto token = static_cast<int64_t>(indices[image * index_stride + i]);
                std::copy_n(from.Pixel(image % from.batch, token), to.channels, to.Pixel(image, i));
              }
            });
          }};
}

Step MatMulStep(const StepContext& context) {
  const Operand &left = context.reads[0], &out = context.write;
  const kernels::MatMulArgs args = {Side(out, 0),
                                    Side(out, 1),
                                    Side(out, 2),
                                    Side(left, 3),
                                    Side(out, 3),
                                    HeadsOf(left, 2),
                                    HeadsOf(context.reads[1], 2),
                                    HeadsOf(out, 2)};
  return Call(context, InfoOf(context, "matmul", 2.0 * args.inner), kernels::MatMulSlot(), args);
}

kernels::ScoreTerm TermOf(const StepContext& context, size_t operand) {
  if (operand >= context.reads.size()) return {};
  const View& term = context.reads[operand];
  const Shape& strides = term.layout.strides;
  return {term.data(), strides[0], Side(term, 1) == 1 ? 0 : strides[1], strides[2], Side(term, 0)};
}

Step AttentionStep(const StepContext& context) {
  const Operand &query = context.reads[0], &key = context.reads[1];
  const kernels::AttentionArgs args = {.batch = Side(query, 0),
                                       .heads = Side(query, 2),
                                       .queries = Side(query, 1),
                                       .keys = Side(key, 1),
                                       .depth = Side(query, 3),
                                       .scale = 1 / std::sqrt(static_cast<float>(Side(query, 3))),
                                       .query = HeadsOf(query),
                                       .key = HeadsOf(key),
                                       .value = HeadsOf(context.reads[2]),
                                       .output = HeadsOf(context.write),
                                       .bias = TermOf(context, 3),
                                       .mask = TermOf(context, 4)};
  const StepInfo info = InfoOf(context, "attention", 4.0 * args.keys);
  if (!context.weights.multiplies_bf16())
    return Call(context, info, kernels::AttentionSlot(), args);
  return Call(context, info, kernels::Bf16AttentionSlot(),
              {args, query.storage->type, key.storage->type, context.reads[2].storage->type,
               context.write.storage->type});
}

Step DeformStep(const StepContext& context) {
  const Operand& value = context.reads[0];
  kernels::DeformArgs args = {
      {Side(value, 0), Side(value, 1), Side(context.write, 1), Side(value, 2), Side(value, 3)},
      HeadsOf(value),
      context.reads[1].data(),
      context.reads[2].data(),
      context.write.data()};
  for (const auto [height, width, points] : context.graph[context.id].get<graph::SampledLevels>()) {
    args.shape.levels.push_back({height, width, points});
  }
  return Call(context, InfoOf(context, "deform", 8.0 * args.shape.points()), kernels::DeformSlot(),
              args);
}

Step CustomStep(const StepContext& context) {
  const auto& custom = context.graph[context.id].get<graph::CustomOptions>();
  std::vector<float*> inputs;
  for (const Operand& read : context.reads) inputs.push_back(read.data());
  return {InfoOf(context, custom.kind), [run = custom.run, inputs, output = context.write.data()](
                                            ThreadPool& pool) { run(inputs, output, pool); }};
}

Step FakeQuantStep(const StepContext& context) {
  const quant::Quantizer& quantizer =
      context.graph[context.id].get<graph::FakeQuantOptions>().quantizer;
  const View &in = context.reads[0], &out = context.write;
  std::vector<quant::Simulation> jobs;
  if (in.layout.rank() == 4) {
    const FeatureMap from = FeatureMap::Of(in), to = FeatureMap::Of(out);
    for (int i = 0; i < from.batch; ++i)
      jobs.push_back({quantizer, from.pixels(), from.channels, from.Pixel(i, 0), to.Pixel(i, 0),
                      from.pixel_stride, to.pixel_stride});
  } else {
    const Layout rows = *AsRows(in.layout);
    jobs.push_back({quantizer, rows.shape[0], rows.shape[1], in.data(), out.data(), rows.strides[0],
                    AsRows(out.layout)->strides[0]});
  }
  return {InfoOf(context, "fake_quant"),
          [jobs, kernel = context.weights.Choose(kernels::InputSlot(quantizer), jobs[0])->run](
              ThreadPool& pool) {
            for (const quant::Simulation& job : jobs) kernel(job, pool);
          }};
}

}  // namespace

Step MakeConvStep(const StepContext& context, const FusedConv& fused, const kernels::Conv& kernel) {
  kernels::ConvArgs args = {.output = context.write.map()};
  auto read = context.reads.begin();
  while (args.inputs.size() < fused.sources.size()) args.inputs.push_back(read++->map());
  if (fused.addend) args.addend = read++->map();
  if (fused.residual) args.residual = read++->map();

  const graph::Graph& graph = context.graph;
  const auto weight_count = [&](const ActivatedConv& conv) {
    return ElementCount(graph::ShapeForBatch(graph[graph[conv.node].inputs[1]].dims, 1));
  };
  const int64_t weights =
      weight_count(fused.conv) + (fused.depthwise ? weight_count(*fused.depthwise) : 0);
  StepInfo info =
      InfoOf(context, kernel.name(), 2.0 * static_cast<double>(weights) / args.output.channels);
  info.name = graph[fused.conv.node].name;
  return {std::move(info), [&kernel, args](ThreadPool& pool) { kernel.Run(args, pool); }};
}

Step MakeStep(const StepContext& context) {
  switch (const Op op = context.graph[context.id].op) {
    case Op::kMaxPool:
      return PoolStep(context, kernels::Pooling::kMax);
    case Op::kAveragePool:
      return PoolStep(context, kernels::Pooling::kAverage);
    case Op::kResize:
    case Op::kMean:
      return ResampleStep(context);
    case Op::kBinExpectation:
      return ExpectationStep(context);
    case Op::kSoftmax:
      return RowsStep(context, "softmax", RowFunction::kSoftmax);
    case Op::kLayerNorm:
      return RowsStep(context, "norm", RowFunction::kLayerNorm);
    case Op::kRmsNorm:
      return RowsStep(context, "norm", RowFunction::kRmsNorm);
    case Op::kRowMax:
      return RowsStep(context, "reduce", RowFunction::kMax);
    case Op::kRowSum:
      return RowsStep(context, "reduce", RowFunction::kSum);
    case Op::kTopValues:
      return RowsStep(context, "top", RowFunction::kTopValues);
    case Op::kTopIndices:
      return RowsStep(context, "top", RowFunction::kTopIndices);
    case Op::kFakeQuant:
      return FakeQuantStep(context);
    case Op::kCustom:
      return CustomStep(context);
    case Op::kGather:
      return GatherStep(context);
    case Op::kMatMul:
      return MatMulStep(context);
    case Op::kAttention:
      return AttentionStep(context);
    case Op::kDeform:
      return DeformStep(context);
    default:
      return ElementwiseStep(context, graph::ElementwiseFunction(op).value());
  }
}

Step MakeCopyStep(const StepContext& context) {
  const Operand &from = context.reads[0], &to = context.write;
  if (!to.narrow()) return ElementwiseStep(context, kernels::Function::kCopy);
  const MapCopy maps = *AsMapCopy(from.layout, to.layout);
  return Call(context, InfoOf(context, "copy"), kernels::NarrowPoolSlot(),
              {{.input = from.storage->MapOf(from.base, maps.from),
                .output = to.storage->MapOf(to.base, maps.to)},
               maps.repeats});
}

}  // namespace libreyolo::cpu
