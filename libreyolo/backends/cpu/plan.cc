#include "libreyolo/backends/cpu/plan.h"

#include <algorithm>
#include <climits>

#include "libreyolo/backends/cpu/arena.h"
#include "libreyolo/backends/cpu/schedule.h"
#include "libreyolo/backends/cpu/steps.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/stopwatch.h"
#include "libreyolo/graph/evaluate.h"
#include "libreyolo/graph/passes/passes.h"

namespace libreyolo::cpu {
namespace {

graph::Graph Optimized(const graph::Graph& source, KernelSet kernels) {
  const graph::Graph graph =
      graph::DecomposeAttention(graph::SplitUnfusedAttention(source), /*also_fused=*/false);
  if (kernels == KernelSet::kReference) return graph::FoldBatchNorm(graph);
  return graph::ConvolveBeforeUpsampling(graph::MergeSiblingConvs(graph::FoldForInference(graph)));
}

std::vector<ArenaBuffer> LiveRanges(const Schedule& schedule) {
  std::vector<ArenaBuffer> buffers;
  for (const Schedule::Buffer& buffer : schedule.buffers) {
    buffers.push_back(
        {buffer.constant ? 0 : buffer.floats * ElementSize(DType::kFloat32), INT_MAX, INT_MIN});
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
  const graph::Graph graph = Optimized(source, weights.kernels());
  const Fusion fusion = FuseConvs(graph, weights.kernels() == KernelSet::kFast);
  const Schedule schedule = MakeSchedule(graph, fusion, batch);

  std::vector<ArenaBuffer> buffers = LiveRanges(schedule);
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
    std::vector<View> views;
    for (const Place& place : places) views.push_back({bases[place.buffer], place.layout});
    return views;
  };
  for (const View& input : resolve(schedule.inputs)) inputs_.push_back(TensorView::Of(input));
  for (const View& output : resolve(schedule.outputs)) outputs_.push_back(TensorView::Of(output));

  steps_.resize(schedule.steps.size());
  calls_.resize(schedule.steps.size());
  pool.ParallelFor(std::ssize(steps_), [&](int64_t i) {
    const Schedule::Step& step = schedule.steps[i];
    const StepContext context = {graph, step.node, resolve(step.reads), resolve({step.write})[0],
                                 weights};
    Step made = step.copy ? MakeCopyStep(context) : MakeStep(context, fusion);
    steps_[i] = std::move(made.info);
    calls_[i] = std::move(made.call);
  });
}

absl::Status Plan::Run(ThreadPool& pool, std::span<double> step_ms) {
  const ScopedFlushDenormals flush;
  Stopwatch watch;
  for (size_t i = 0; i < calls_.size(); ++i) {
    calls_[i](pool);
    if (!step_ms.empty()) step_ms[i] = watch.LapMs();
  }
  return absl::OkStatus();
}

}  // namespace libreyolo::cpu
