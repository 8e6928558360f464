// Runs a graph with ATen, one call for each node, so that autograd and the tracer see all of it.
#ifndef LIBREYOLO_BACKENDS_TORCH_INTERPRETER_H_
#define LIBREYOLO_BACKENDS_TORCH_INTERPRETER_H_

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "libreyolo/graph/graph.h"

namespace libreyolo::aten {

// Shares the memory of a float32 or int64 tensor, and converts any other to float32.
at::Tensor ToAten(const Tensor& tensor);

// ATen's errors are thrown.
class Interpreter {
 public:
  using Parameters = std::function<at::Tensor(const std::string& name)>;

  // Computes at once whatever depends on no input. After parameters change, make a new one.
  Interpreter(graph::Graph graph, const Parameters& parameters);

  const graph::Graph& graph() const { return graph_; }

  // By node; undefined unless a run reads it.
  const std::vector<at::Tensor>& constants() const { return constants_; }

  // Inputs and outputs are in the graph's order. Thread-safe.
  std::vector<at::Tensor> Run(std::span<const at::Tensor> inputs) const;

 private:
  graph::Graph graph_;
  std::vector<at::Tensor> constants_;
  std::vector<graph::NodeId> last_reader_;
};

}  // namespace libreyolo::aten

#endif  // LIBREYOLO_BACKENDS_TORCH_INTERPRETER_H_
