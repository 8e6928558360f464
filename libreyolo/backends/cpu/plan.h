#ifndef LIBREYOLO_BACKENDS_CPU_PLAN_H_
#define LIBREYOLO_BACKENDS_CPU_PLAN_H_

#include <functional>
#include <span>
#include <vector>

#include "libreyolo/backends/backend.h"
#include "libreyolo/backends/cpu/weights.h"

namespace libreyolo::cpu {

// A graph made ready to run at one batch size: a list of kernel calls and the memory that they
// work in.
class Plan : public Session {
 public:
  // `weights` must outlive the plan. `pool` packs those that no earlier plan has packed.
  Plan(const graph::Graph& graph, int batch, Weights& weights, ThreadPool& pool);

  // Cannot fail, and allocates nothing once warm.
  absl::Status Run(ThreadPool& pool, std::span<double> step_ms) override;

 private:
  Tensor arena_;
  std::vector<Tensor> constants_;
  std::vector<kernels::CodingTable> codings_;  // Those of the buffers of bytes.
  std::vector<std::function<void(ThreadPool&)>> calls_;
};

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_PLAN_H_
