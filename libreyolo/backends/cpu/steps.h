// The kernel call for each operator.
#ifndef LIBREYOLO_BACKENDS_CPU_STEPS_H_
#define LIBREYOLO_BACKENDS_CPU_STEPS_H_

#include <vector>

#include "libreyolo/backends/cpu/fusion.h"
#include "libreyolo/backends/cpu/plan.h"
#include "libreyolo/backends/cpu/storage.h"

namespace libreyolo::cpu {

// A Place with its memory. It is a plain View only if its storage is floats.
struct Operand : View {
  kernels::FeatureMap map() const { return storage->MapOf(base, layout); }
  bool narrow() const { return storage->type != kernels::Storage::kFloat; }

  const BufferStorage* storage;
};

// A Schedule::Step with its memory.
struct StepContext {
  const graph::Graph& graph;
  graph::NodeId id;
  std::vector<Operand> reads;
  Operand write;
  Weights& weights;
};

struct Step {
  StepInfo info;
  std::function<void(ThreadPool&)> call;
};

Step MakeConvStep(const StepContext& context, const FusedConv& fused, const kernels::Conv& kernel);
Step MakeStep(const StepContext& context);
Step MakeCopyStep(const StepContext& context);

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_STEPS_H_
