// The kernel call for each operator.
#ifndef LIBREYOLO_BACKENDS_CPU_STEPS_H_
#define LIBREYOLO_BACKENDS_CPU_STEPS_H_

#include <vector>

#include "libreyolo/backends/cpu/fusion.h"
#include "libreyolo/backends/cpu/plan.h"

namespace libreyolo::cpu {

// A Schedule::Step with its memory.
struct StepContext {
  const graph::Graph& graph;
  graph::NodeId id;
  std::vector<View> reads;
  View write;
  Weights& weights;
};

struct Step {
  StepInfo info;
  std::function<void(ThreadPool&)> call;
};

Step MakeStep(const StepContext& context, const Fusion& fusion);
Step MakeCopyStep(const StepContext& context);

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_STEPS_H_
