// What the back ends and exporters need to know of each operator, as one row of a table.
#ifndef LIBREYOLO_GRAPH_OP_TABLE_H_
#define LIBREYOLO_GRAPH_OP_TABLE_H_

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

struct TensorType {
  Dims dims;
  DType dtype = DType::kFloat32;
};

// How an operator fares when a network runs in 16-bit floats.
enum class Precision {
  kAny,           // The back end chooses.
  kFollowsInput,  // It is safe in the type of its inputs.
  kFloat32,       // It overflows in 16 bits, or it places a sample or a box.
};

struct OpDef {
  Op op;
  std::string_view name;
  int min_inputs, max_inputs;
  // Returns the result's type, or why the inputs do not fit. An operator whose caller chooses the
  // result's size, such as Reshape, finds that size in `node.dims`. Null if it has no inputs.
  absl::StatusOr<TensorType> (*infer)(const Node& node, std::span<const Value> inputs);
  Precision precision = Precision::kAny;
  // Builds the same result from simpler operators. Null for a primitive.
  Value (*decompose)(const Node& node, std::span<const Value> inputs) = nullptr;
};

const OpDef& DefinitionOf(Op op);

// Whether a convolution or linear layer stays in fp32 when the others do not. So few outputs are a
// box, whose sides need more than 8 bits.
inline bool NeedsFloat32(const Node& layer) {
  return layer.dims[layer.op == Op::kConv ? 1 : layer.dims.size() - 1].fixed() <= 4;
}

// Adds `node` to the graph of `inputs`, after filling in its inputs and type. If they do not fit,
// it adds nothing, and the error names the node, the operator and the input shapes.
absl::StatusOr<Value> TryApply(Node node, std::span<const Value> inputs);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_OP_TABLE_H_
