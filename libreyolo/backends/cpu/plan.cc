#include "libreyolo/backends/cpu/plan.h"

#include <algorithm>
#include <climits>

#include "kernels/common/cpu_features.h"
#include "libreyolo/backends/cpu/arena.h"
#include "libreyolo/backends/cpu/schedule.h"
#include "libreyolo/backends/cpu/steps.h"
#include "libreyolo/base/cancel.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/graph/evaluate.h"
#include "libreyolo/graph/passes/passes.h"

namespace libreyolo::cpu {
namespace {

graph::Graph WithAttentionAsFlagged(const graph::Graph& graph) {
  return graph::DecomposeAttention(graph::SplitUnfusedAttention(graph), /*also_fused=*/false);
}

graph::Graph Optimized(const graph::Graph& source, const Weights& weights) {
  if (weights.kernels() == KernelSet::kReference)
    return graph::FoldBatchNorm(WithAttentionAsFlagged(source));
  graph::Graph graph =
      graph::MergeProjections(graph::MergeEqualRoundings(graph::FoldForInference(source)));
  // A layer is left unfused to keep Python's order of sums, which 16 bits give up anyway.
  if (!weights.multiplies_bf16()) graph = WithAttentionAsFlagged(graph);
  return graph::ConvolveBeforeUpsampling(graph::MergeSiblingConvs(graph));
}

// The kernel of each step that is a convolution.
std::vector<const kernels::Conv*> PackedConvs(const graph::Graph& graph, const Fusion& fusion,
                                              const Schedule& schedule, Weights& weights,
                                              ThreadPool& pool) {
  std::vector<const kernels::Conv*> convs(schedule.steps.size());
  bool quantized = false;
  for (graph::NodeId id = 0; id < graph.size(); ++id)
    quantized = quantized || graph[id].op == graph::Op::kFakeQuant;
  pool.ParallelFor(std::ssize(convs), [&](int64_t i) {
    const Schedule::Step& step = schedule.steps[i];
    const auto fused = fusion.convs.find(step.node);
    if (step.copy || fused == fusion.convs.end()) return;
    const Shape& shape = step.write.layout.shape;
    convs[i] = &weights.Packed(graph, fused->second,
                               shape.size() == 4 ? shape[2] * shape[3] : shape[1], quantized);
  });
  return convs;
}

std::vector<ArenaBuffer> LiveRanges(const Schedule& schedule,
                                    const std::vector<BufferStorage>& storage) {
  std::vector<ArenaBuffer> buffers;
  for (const Schedule::Buffer& buffer : schedule.buffers) {
    const int size = buffer.constant ? 0 : SizeOf(storage[buffers.size()].type);
    buffers.push_back({buffer.elements * size, INT_MAX, INT_MIN});
  }
  int step = 0;
  const auto touch = [&](const Place& place) {
    ArenaBuffer& buffer = buffers[place.buffer];
    buffer.first_step = std::min(buffer.first_step, step);
    buffer.last_step = step;
  };
  std::ranges::for_each(schedule.inputs, touch);
  for (const Schedule::Step& scheduled : schedule.steps) {
    std::ranges::for_each(scheduled.reads, touch);
    touch(scheduled.write);
    ++step;
  }
  std::ranges::for_each(schedule.outputs, touch);
  return buffers;
}

}  // namespace

Plan::Plan(const graph::Graph& source, int batch, Weights& weights, ThreadPool& pool) {
  const ScopedFlushDenormals flush;
  const graph::Graph graph = Optimized(source, weights);
  const Fusion fusion = FuseConvs(graph, weights.kernels() == KernelSet::kFast);
  const Schedule schedule = MakeSchedule(graph, fusion, batch);
  const bool has_int8 = std::ranges::any_of(
      fusion.convs, [](const auto& conv) { return conv.second.int8.has_value(); });
  if (has_int8) kernels::RequestAmx();
  const std::vector<const kernels::Conv*> convs =
      PackedConvs(graph, fusion, schedule, weights, pool);
  std::vector<BufferStorage> storage =
      ChooseStorage(graph, fusion, schedule, convs,
                    {.bf16 = weights.multiplies_bf16() || (weights.half() && has_int8),
                     .bf16_attention = weights.multiplies_bf16()});

  std::vector<ArenaBuffer> buffers = LiveRanges(schedule, storage);
  arena_ = Tensor::Uninitialized(DType::kUInt8, {ArrangeArena(buffers)});
  bytes_ = arena_.size();
  std::vector<float*> bases;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (const std::optional<graph::NodeId> constant = schedule.buffers[i].constant) {
      constants_.push_back(graph::Evaluate(graph, *constant, weights.parameters()).ToFloat32());
      bases.push_back(constants_.back().floats().data());
    } else {
      bases.push_back(reinterpret_cast<float*>(arena_.bytes().data() + buffers[i].offset));
    }
  }
  const auto resolve = [&](const std::vector<Place>& places) {
    std::vector<Operand> views;
    for (const Place& place : places)
      views.push_back({{bases[place.buffer], place.layout}, &storage[place.buffer]});
    return views;
  };
  for (const View& input : resolve(schedule.inputs)) inputs_.push_back(TensorView::Of(input));
  for (const View& output : resolve(schedule.outputs)) outputs_.push_back(TensorView::Of(output));

  for (const Schedule::Step& step : schedule.steps) {
    const StepContext context = {graph, step.node, resolve(step.reads), resolve({step.write})[0],
                                 weights};
    const kernels::Conv* conv = convs[steps_.size()];
    Step made = step.copy ? MakeCopyStep(context)
                : conv    ? MakeConvStep(context, fusion.convs.at(step.node), *conv)
                          : MakeStep(context);
    steps_.push_back(std::move(made.info));
    calls_.push_back(std::move(made.call));
  }
  // Moving a table leaves its arrays where the steps expect them.
  for (BufferStorage& buffer : storage) {
    if (buffer.type == kernels::Storage::kByte) codings_.push_back(std::move(buffer.coding));
  }
}

absl::Status Plan::Run(ThreadPool& pool, std::span<double> step_ms) {
  const ScopedFlushDenormals flush;
  Stopwatch watch;
  for (size_t i = 0; i < calls_.size(); ++i) {
    LY_RETURN_IF_ERROR(ScopedCancel::Check());
    calls_[i](pool);
    if (step_ms.empty()) continue;
    step_ms[i] = watch.LapMs();
    steps_[i].tasks = ThreadPool::LatestTaskCount();
  }
  return absl::OkStatus();
}

}  // namespace libreyolo::cpu
