// Finding the ranges of the modules of Python's recipes.
#ifndef LIBREYOLO_QUANTIZE_CALIBRATE_H_
#define LIBREYOLO_QUANTIZE_CALIBRATE_H_

#include <map>
#include <string>

#include "libreyolo/quantize/states.h"
#include "libreyolo/quantize/watcher.h"
#include "quant/observer.h"

namespace libreyolo::quantize {

// The modules' weights are rounded, and their inputs are left as they are.
class Calibrator final : public Watcher {
 public:
  // Each module gets a copy of `observer`. `model` must outlive this object.
  Calibrator(const LoadedModel& model, graph::QuantizedModules modules,
             const quant::Observer& observer);

  Ranges Result() const;

 private:
  graph::Graph Rewritten(const graph::Graph& graph) const override;
  std::string WatchedModule(const graph::Graph& graph, graph::NodeId id) const override;
  bool Observe(const std::string& module, std::span<float> values) override;

  graph::QuantizedModules modules_;
  std::map<std::string, quant::Observer> observers_;
};

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_CALIBRATE_H_
