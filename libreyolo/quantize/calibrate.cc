#include "libreyolo/quantize/calibrate.h"

#include "absl/strings/str_cat.h"
#include "kernels/elementwise/elementwise.h"
#include "libreyolo/base/status.h"
#include "libreyolo/graph/evaluate.h"

namespace libreyolo::quantize {

Calibrator::Calibrator(const LoadedModel& model, graph::QuantizedModules modules,
                       const quant::Observer& observer)
    : Runner(model.ContextAt(model.info.input_size)),
      model_(model),
      modules_(std::move(modules)),
      weights_(model.parameters) {
  for (auto& [name, module] : modules_) {
    module.input.reset();
    observers_.emplace(name, observer);
  }
}

void Calibrator::PlanFor(ImageSize input) {
  plan_.reset();  // It keeps every module's input, so two might not fit in memory.
  watched_modules_.clear();
  const graph::Graph graph = WithQuantization(model_.Build(input), modules_);
  graph::Graph watched = graph.EmptyCopy();
  for (graph::NodeId id = 0; id < graph.size(); ++id) watched.Add(graph[id]);
  for (const graph::Port& output : graph.outputs())
    watched.AddOutput(output.name, graph::Value(watched, output.node));
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const std::string name(ModuleOf(graph, id));
    if (!modules_.contains(name)) continue;
    const graph::NodeId operand = graph[id].inputs[0];
    if (graph[operand].constant) {
      observers_.at(name).Observe(Evaluate(graph, operand, parameters).floats());
    } else {
      watched.AddOutput(name, graph::Value(watched, operand));
      watched_modules_.push_back(name);
    }
  }
  plan_ = std::make_unique<cpu::Plan>(watched, 1, weights_, pool);
  planned_size_ = input;
}

absl::Status Calibrator::Run(int, ImageSize input, Fill fill, Read read) {
  if (!plan_ || input != planned_size_) PlanFor(input);
  fill(plan_->inputs()[0].floats());
  LY_RETURN_IF_ERROR(plan_->Run(pool, {}));
  const std::span<const View> outputs = plan_->FloatOutputs();
  const size_t own_outputs = outputs.size() - watched_modules_.size();
  std::vector<float> values;
  for (size_t i = 0; i < watched_modules_.size(); ++i) {
    const View& seen = outputs[own_outputs + i];
    values.resize(ElementCount(seen.layout.shape));
    const kernels::ElementwiseArgs copy(
        kernels::Function::kCopy, seen, seen,
        {values.data(), Layout::Dense(seen.layout.shape, seen.layout.AxisOrder())});
    kernels::ElementwiseSlot().Resolve(copy)->run(copy, pool);
    if (!observers_.at(watched_modules_[i]).Observe(values)) {
      return absl::DataLossError(
          absl::StrCat("the input of ", watched_modules_[i],
                       " is not finite, so it has no scale. Check the weights."));
    }
  }
  return read(outputs.first(own_outputs));
}

Ranges Calibrator::Result() const {
  Ranges ranges;
  for (const auto& [name, observer] : observers_) {
    if (const std::optional<quant::Range> range = observer.Result()) ranges[name] = *range;
  }
  return ranges;
}

}  // namespace libreyolo::quantize
