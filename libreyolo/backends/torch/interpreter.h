// Runs a graph with ATen, one call for each node, so that autograd and the tracer see all of it.
#ifndef LIBREYOLO_BACKENDS_TORCH_INTERPRETER_H_
#define LIBREYOLO_BACKENDS_TORCH_INTERPRETER_H_

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "libreyolo/backends/devices.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::aten {

// Shares the memory of a float32 or int64 tensor, and converts any other to float32.
at::Tensor ToAten(const Tensor& tensor);

at::Device ToAten(Device device);

// What `node` gives for these operands.
at::Tensor Compute(const graph::Node& node, const std::vector<at::Tensor>& operands, int64_t batch);

// ATen's errors are thrown.
class Interpreter {
 public:
  using Parameters = std::function<at::Tensor(const std::string& name)>;
  // Another way to a node's result. Nodes that nothing reads any more are skipped.
  struct Step {
    std::vector<graph::NodeId> inputs;
    std::function<at::Tensor(const std::vector<at::Tensor>& operands, int64_t batch)> run;
  };

  // Computes at once whatever depends on no input, on the device of the parameters, which is
  // `device`, and in their type, which is `floats`. After parameters change, make a new one.
  Interpreter(graph::Graph graph, const Parameters& parameters, at::Device device = at::kCPU,
              at::ScalarType floats = at::kFloat);

  const graph::Graph& graph() const { return graph_; }
  // By node; undefined unless a run reads it.
  const std::vector<at::Tensor>& constants() const { return constants_; }

  void Replace(graph::NodeId id, Step step) { steps_[id] = std::move(step); }
  void ReplaceConstant(graph::NodeId id, at::Tensor value) { constants_[id] = std::move(value); }

  // Inputs and outputs are in the graph's order. Thread-safe.
  std::vector<at::Tensor> Run(std::span<const at::Tensor> inputs) const;

 private:
  graph::Graph graph_;
  std::vector<at::Tensor> constants_;
  std::vector<Step> steps_;  // Without `run`, the node computes itself.
};

}  // namespace libreyolo::aten

#endif  // LIBREYOLO_BACKENDS_TORCH_INTERPRETER_H_
