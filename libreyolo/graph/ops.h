// The operators, as in PyTorch. Shapes that do not fit are a bug in the caller, and abort.
#ifndef LIBREYOLO_GRAPH_OPS_H_
#define LIBREYOLO_GRAPH_OPS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

Value Input(Graph& graph, std::string name, Dims dims, DType dtype = DType::kFloat32);
Value Constant(Graph& graph, Tensor tensor);
Value Scalar(Graph& graph, float value);
// A constant whose elements, counted row by row, are `element(index)`.
Value Table(Graph& graph, Shape shape, absl::FunctionRef<double(int)> element);

// The same for indices, as [1, count].
Value Indices(Graph& graph, int count, absl::FunctionRef<int(int)> element);

// `weights` is [out_channels, in_channels / groups, height, width].
Value Conv(Value x, Value weights, std::optional<Value> bias, ConvOptions options = {});
// `x` is [batch, tokens, in_features], and `weights` [out_features, in_features].
Value Linear(Value x, Value weights, std::optional<Value> bias);
// [batch, heads, rows, inner] times [batch, heads, inner, columns].
Value MatMul(Value a, Value b);
Value BatchNorm(Value x, Value weight, Value bias, Value mean, Value variance,
                BatchNormOptions options);
Value MaxPool(Value x, PoolOptions options);
// Counts the padding as zeros.
Value AveragePool(Value x, PoolOptions options);
// Repeats each pixel `factor` times along both sides.
Value Upsample(Value x, int factor);
// Bilinear.
Value Resize(Value x, int height, int width, ResizeOptions options = {});
// Averages a feature map. Each side of the result is either 1 or unchanged.
Value Mean(Value x, int height = 1, int width = 1);
// Takes the channels in runs of `bins`, and gives the sum of i * softmax(run)[i] for each.
Value BinExpectation(Value x, int bins);

// These work along the last axis. RowMax and RowSum leave it one long.
Value Softmax(Value x);
Value LayerNorm(Value x, Value weight, Value bias, float eps);
Value RmsNorm(Value x, Value weight, float eps);
Value RowMax(Value x);
Value RowSum(Value x);
// The k largest, falling. Of equals, the first comes first.
Value TopValues(Value x, int k);
Value TopIndices(Value x, int k);
// The tokens of `x`, [batch or 1, tokens, features], at `indices`, [batch or 1, count].
Value Gather(Value x, Value indices);

// softmax(query key' / sqrt(depth) + terms) value. The first three are [batch, tokens, heads,
// depth]. There are up to two terms, [period, heads or 1, queries, keys], which repeat along the
// batch, unless the period is the batch.
Value Attention(Value query, Value key, Value value, AttentionOptions options = {},
                const std::vector<Value>& terms = {});
// Multi-scale deformable attention, as in kernels/deform/deform.h.
Value Deform(Value value, Value locations, Value weights, SampledLevels levels);
// Bilinear samples of `x` at `grid`, [batch, rows, columns, 2], whose (x, y) run from -1 to 1
// across it, with zeros outside. Only DecomposeDeform makes these, so the cpu back end has no form
// of it.
Value GridSample(Value x, Value grid);

// `x`, through which no gradient passes. It adds a node only to a graph for training.
Value Detach(Value x);

Value Exp(Value x);
Value Log(Value x);
Value Sqrt(Value x);
Value Sin(Value x);
Value Abs(Value x);
Value Relu(Value x);
Value Sigmoid(Value x);
Value Silu(Value x);
Value Gelu(Value x);
Value HardSwish(Value x);
// x, times `slope` where it is negative. That is one number, or [channels, 1, 1].
Value PRelu(Value x, Value slope);
Value Minimum(Value x, float high);
Value Clamp(Value x, float low, float high);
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
// A slice of the last axis.
Value Features(Value x, int64_t begin, int64_t end);
Value Expand(Value x, Dims dims);
Value Concat(const std::vector<Value>& parts, int axis = 1);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_OPS_H_
