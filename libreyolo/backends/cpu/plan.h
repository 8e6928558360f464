#ifndef LIBREYOLO_BACKENDS_CPU_PLAN_H_
#define LIBREYOLO_BACKENDS_CPU_PLAN_H_

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/backends/cpu/weights.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/view.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::cpu {

// A graph made ready to run at one batch size: a list of kernel calls and the memory that they
// work in. One thread at a time may use it.
class Plan {
 public:
  struct Step {
    std::string name;
    std::string_view kernel;
    Shape output_shape;
    double flops = 0;
    std::function<void(ThreadPool&)> run;
  };

  // `weights` must outlive the plan. `pool` packs those that no earlier plan has packed.
  Plan(const graph::Graph& graph, int batch, Weights& weights, ThreadPool& pool);

  // In the order of the graph's. Four-dimensional inputs are dense and channels last, and others
  // row-major. A run overwrites the inputs, and writing the inputs overwrites the outputs.
  const std::vector<View>& inputs() const { return inputs_; }
  const std::vector<View>& outputs() const { return outputs_; }
  const std::vector<Step>& steps() const { return steps_; }
  int64_t arena_bytes() const { return std::ssize(arena_.bytes()); }

  // Allocates nothing once warm. If given, `step_ms` receives the time of each step.
  void Run(ThreadPool& pool, std::span<double> step_ms = {});

 private:
  Tensor arena_;
  std::vector<Tensor> constants_;
  std::vector<View> inputs_, outputs_;
  std::vector<Step> steps_;
};

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_PLAN_H_
