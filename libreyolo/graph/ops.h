// The operators, as in PyTorch. Shapes that do not fit are a bug in the caller, and abort.
#ifndef LIBREYOLO_GRAPH_OPS_H_
#define LIBREYOLO_GRAPH_OPS_H_

#include <optional>
#include <string>
#include <vector>

#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

Value Input(Graph& graph, std::string name, Dims dims, DType dtype = DType::kFloat32);
Value Constant(Graph& graph, Tensor tensor);
Value Scalar(Graph& graph, float value);

// `weights` is [out_channels, in_channels / groups, height, width].
Value Conv(Value x, Value weights, std::optional<Value> bias, ConvOptions options = {});
Value BatchNorm(Value x, Value weight, Value bias, Value mean, Value variance,
                BatchNormOptions options);
Value MaxPool(Value x, PoolOptions options);
// Counts the padding as zeros.
Value AveragePool(Value x, PoolOptions options);
// Repeats each pixel `factor` times along both sides.
Value Upsample(Value x, int factor);
// Takes the channels in runs of `bins`, and gives the sum of i * softmax(run)[i] for each.
Value BinExpectation(Value x, int bins);

Value Exp(Value x);
Value Sqrt(Value x);
Value Relu(Value x);
Value Sigmoid(Value x);
Value Silu(Value x);
bool IsActivation(Op op);

// These broadcast.
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
inline Value operator+(Value a, float b) { return a + Scalar(a.graph(), b); }
inline Value operator*(Value a, float b) { return a * Scalar(a.graph(), b); }

Value Reshape(Value x, Dims dims);
Value Permute(Value x, Axes axes);
Value Slice(Value x, int axis, int64_t begin, int64_t end);
Value Concat(const std::vector<Value>& parts, int axis = 1);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_OPS_H_
