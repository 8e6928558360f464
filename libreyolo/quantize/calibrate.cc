#include "libreyolo/quantize/calibrate.h"

#include <utility>

namespace libreyolo::quantize {

Calibrator::Calibrator(const LoadedModel& model, graph::QuantizedModules modules,
                       const quant::Observer& observer)
    : Watcher(model), modules_(std::move(modules)) {
  for (auto& [name, module] : modules_) {
    module.input.reset();
    observers_.emplace(name, observer);
  }
}

graph::Graph Calibrator::Rewritten(const graph::Graph& graph) const {
  return WithQuantization(graph, modules_);
}

std::string Calibrator::WatchedModule(const graph::Graph& graph, graph::NodeId id) const {
  const std::string_view name = ModuleOf(graph, id);
  return std::string(modules_.contains(name) ? name : "");
}

bool Calibrator::Observe(const std::string& module, std::span<float> values) {
  return observers_.at(module).Observe(values);
}

Ranges Calibrator::Result() const {
  Ranges ranges;
  for (const auto& [name, observer] : observers_) {
    if (const std::optional<quant::Range> range = observer.Result()) ranges[name] = *range;
  }
  return ranges;
}

}  // namespace libreyolo::quantize
