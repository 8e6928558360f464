// Computing the nodes that depend on no input, such as weights with their BatchNorm folded in.
#ifndef LIBREYOLO_GRAPH_EVALUATE_H_
#define LIBREYOLO_GRAPH_EVALUATE_H_

#include <optional>
#include <string>

#include "kernels/elementwise/elementwise.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

// Returns the value of a constant node built from elementwise, shape and linear operators.
// Thread-safe.
Tensor Evaluate(const Graph& graph, NodeId id, const StateDict& parameters);

// Spells out how a constant node is computed. Nodes with equal keys have equal values, whichever
// of a model's graphs they are in, so what is derived from them can be shared.
std::string ConstantKey(const Graph& graph, NodeId id);

// What an operator does to each element, if it is an elementwise one.
std::optional<kernels::Function> ElementwiseFunction(Op op);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_EVALUATE_H_
