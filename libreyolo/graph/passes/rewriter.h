// The frame of a pass: it copies a graph from its outputs back, and lets a rule replace nodes.
#ifndef LIBREYOLO_GRAPH_PASSES_REWRITER_H_
#define LIBREYOLO_GRAPH_PASSES_REWRITER_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

// A convolution's or linear layer's operands, in the new graph.
struct ConvOperands {
  Value input, weights;
  Value bias;  // Zeros if it had none.
  ConvOptions options;
};

class Rewriter {
 public:
  // Returns what stands for the old node in the new graph, or nothing to keep the node.
  using Rule = absl::FunctionRef<std::optional<Value>(Rewriter&, NodeId)>;

  static Graph Apply(const Graph& graph, Rule rule);

  Graph& graph() { return new_; }

  // What stands for an old node in the new graph.
  Value Map(NodeId id);
  ConvOperands MapConv(NodeId id);

  // Whether an old node is an `op` with one use, so that its reader may absorb it.
  bool IsPrivate(NodeId id, Op op) const { return old_[id].op == op && readers_[id].size() == 1; }

 private:
  Rewriter(const Graph& old, Rule rule);

  const Graph& old_;
  Rule rule_;
  std::vector<std::vector<NodeId>> readers_;
  std::vector<std::optional<Value>> mapped_;
  Graph new_;
};

// Whether a convolution is 1x1 with no stride, padding or groups: a matrix product per pixel.
bool IsPointwise(const Graph& graph, NodeId id);

// Whether a layer's weights may be scaled by the row or joined with others. Floats may, and so may
// int8, whose kernels find each row's scale again. Other packed weights must reach theirs as they
// are.
bool HasFoldableWeights(const Graph& graph, NodeId layer);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_PASSES_REWRITER_H_
