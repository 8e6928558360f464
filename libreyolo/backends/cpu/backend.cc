#include "libreyolo/backends/cpu/backend.h"

#include <mutex>
#include <utility>

#include "libreyolo/backends/cpu/plan.h"

namespace libreyolo::cpu {
namespace {

// Keeps its weights alive, since the executable may replace them.
class OwningPlan final : public Plan {
 public:
  OwningPlan(const graph::Graph& graph, int batch, std::shared_ptr<Weights> weights,
             ThreadPool& pool)
      : Plan(graph, batch, *weights, pool), weights_(std::move(weights)) {}

 private:
  const std::shared_ptr<Weights> weights_;
};

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(NetworkSource network)
      : network_(std::move(network)), weights_(NewWeights()) {}

  absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs,
                                                      ThreadPool& pool) override {
    return std::make_unique<OwningPlan>(network_.build(inputs), static_cast<int>(inputs[0][0]),
                                        CurrentWeights(), pool);
  }

 private:
  std::shared_ptr<Weights> NewWeights() const {
    return std::make_shared<Weights>(network_.parameters, KernelSet::kFast, network_.half,
                                     network_.shared_layers);
  }

  std::shared_ptr<Weights> CurrentWeights() {
    const std::lock_guard lock(mutex_);
    if (weights_->stale()) weights_ = NewWeights();
    return weights_;
  }

  const NetworkSource network_;
  std::mutex mutex_;
  std::shared_ptr<Weights> weights_;
};

}  // namespace

std::unique_ptr<Executable> MakeExecutable(NetworkSource network) {
  return std::make_unique<CpuExecutable>(std::move(network));
}

std::shared_ptr<PackedLayers> NewPackedLayers() { return std::make_shared<PackedLayers>(); }

}  // namespace libreyolo::cpu
