// Watching what reaches a model's layers.
#ifndef LIBREYOLO_QUANTIZE_WATCHER_H_
#define LIBREYOLO_QUANTIZE_WATCHER_H_

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "libreyolo/backends/cpu/plan.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo::quantize {

// A runner for the model's own prediction, so it sees the inputs that deployment sees.
class Watcher : public Runner {
 public:
  // Fails with DataLoss, naming the module, if it meets a value that is not finite.
  absl::Status Run(int network, ImageSize input, Fill fill, Read read) final;

 protected:
  // `model` must outlive this object.
  explicit Watcher(const LoadedModel& model);
  ~Watcher() = default;

  // The graph to run in place of the model's own.
  virtual graph::Graph Rewritten(const graph::Graph& graph) const = 0;
  // The module whose input a node reads, or nothing if it is not watched.
  virtual std::string WatchedModule(const graph::Graph& graph, graph::NodeId id) const = 0;
  // `values` has the channels last. Returns false unless all are finite.
  virtual bool Observe(const std::string& module, std::span<float> values) = 0;

 private:
  // For one network's latest input size. The watched values follow the network's own outputs.
  struct WatchedPlan {
    ImageSize size;
    std::unique_ptr<cpu::Plan> plan;
    std::vector<std::string> modules;
  };

  WatchedPlan PlanFor(int network, ImageSize input);

  const LoadedModel& model_;
  cpu::Weights weights_;
  std::map<int, WatchedPlan> plans_;
};

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_WATCHER_H_
