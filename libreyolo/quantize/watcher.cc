#include "libreyolo/quantize/watcher.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/elementwise/elementwise.h"
#include "libreyolo/base/status.h"
#include "libreyolo/graph/evaluate.h"

namespace libreyolo::quantize {

Watcher::Watcher(const LoadedModel& model)
    : Runner(model.ContextAt(model.info.input_size)), model_(model), weights_(model.parameters) {}

Watcher::WatchedPlan Watcher::PlanFor(int network, ImageSize input) {
  WatchedPlan result = {input};
  const graph::Graph graph = Rewritten(model_.Build(input, network));
  graph::Graph watched = graph.EmptyCopy();
  for (graph::NodeId id = 0; id < graph.size(); ++id) watched.Add(graph[id]);
  for (const graph::Port& output : graph.outputs())
    watched.AddOutput(output.name, graph::Value(watched, output.node));
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const std::string name = WatchedModule(graph, id);
    if (name.empty()) continue;
    const graph::NodeId operand = graph[id].inputs[0];
    if (graph[operand].constant) {
      Observe(name, CopyOf(View::Of(Evaluate(graph, operand, parameters))).floats());
    } else {
      watched.AddOutput(name, graph::Value(watched, operand));
      result.modules.push_back(name);
    }
  }
  result.plan = std::make_unique<cpu::Plan>(watched, 1, weights_, pool);
  return result;
}

absl::Status Watcher::Run(int network, ImageSize input, Fill fill, Read read) {
  WatchedPlan& watched = plans_[network];
  if (!watched.plan || watched.size != input) {
    watched.plan.reset();  // It keeps every module's input, so two might not fit in memory.
    watched = PlanFor(network, input);
  }
  fill(watched.plan->inputs()[0].floats());
  LY_RETURN_IF_ERROR(watched.plan->Run(pool, {}));
  const std::span<const View> outputs = watched.plan->FloatOutputs();
  const size_t own_outputs = outputs.size() - watched.modules.size();
  std::vector<float> values;
  for (size_t i = 0; i < watched.modules.size(); ++i) {
    constexpr int kChannelsLast[] = {0, 2, 3, 1};
    const View& seen = outputs[own_outputs + i];
    const Shape& shape = seen.layout.shape;
    values.resize(ElementCount(shape));
    const kernels::ElementwiseArgs copy(
        kernels::Function::kCopy, seen, seen,
        {values.data(),
         shape.size() == 4 ? Layout::Dense(shape, kChannelsLast) : Layout::RowMajor(shape)});
    kernels::ElementwiseSlot().Resolve(copy)->run(copy, pool);
    if (!Observe(watched.modules[i], values)) {
      return absl::DataLossError(
          absl::StrCat("the input of ", watched.modules[i],
                       " is not finite, so it has no scale. Check the weights."));
    }
  }
  return read(outputs.first(own_outputs));
}

}  // namespace libreyolo::quantize
