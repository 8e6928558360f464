#include "libreyolo/graph/ops.h"

#include <utility>

#include "libreyolo/graph/op_table.h"

namespace libreyolo::graph {
namespace {

// `dims` is only for operators whose caller chooses the size of the result.
Value Apply(Op op, const std::vector<Value>& inputs, decltype(Node::options) options = {},
            Dims dims = {}) {
  const absl::StatusOr<Value> result =
      TryApply({op, {}, std::move(dims), std::move(options)}, inputs);
  ABSL_CHECK(result.ok()) << result.status().message();
  return *result;
}

std::vector<Value> LayerInputs(Value x, Value weights, std::optional<Value> bias) {
  std::vector<Value> inputs = {x, weights};
  if (bias) inputs.push_back(*bias);
  return inputs;
}

}  // namespace

Value Input(Graph& graph, std::string name, Dims dims, DType dtype) {
  return graph.Add(
      {.op = Op::kInput, .dims = std::move(dims), .name = std::move(name), .dtype = dtype});
}

Value Constant(Graph& graph, Tensor tensor) {
  Dims dims(tensor.shape().begin(), tensor.shape().end());
  const DType dtype = tensor.dtype();
  return graph.Add({Op::kConstant, {}, std::move(dims), std::move(tensor), "", dtype});
}

Value Scalar(Graph& graph, float value) {
  return Constant(graph, Tensor::FromFloats({}, {&value, 1}));
}

Value Table(Graph& graph, Shape shape, absl::FunctionRef<double(int)> element) {
  const Tensor table = Tensor::Uninitialized(DType::kFloat32, std::move(shape));
  int index = 0;
  for (float& value : table.floats()) value = static_cast<float>(element(index++));
  return Constant(graph, table);
}

Value Indices(Graph& graph, int count, absl::FunctionRef<int(int)> element) {
  const Tensor table = Tensor::Uninitialized(DType::kInt64, {1, count});
  for (int i = 0; i < count; ++i) reinterpret_cast<int64_t*>(table.bytes().data())[i] = element(i);
  return Constant(graph, table);
}

Value Conv(Value x, Value weights, std::optional<Value> bias, ConvOptions options) {
  return Apply(Op::kConv, LayerInputs(x, weights, bias), options);
}

Value Linear(Value x, Value weights, std::optional<Value> bias) {
  return Apply(Op::kLinear, LayerInputs(x, weights, bias), ConvOptions{});
}

Value MatMul(Value a, Value b) { return Apply(Op::kMatMul, {a, b}); }

Value BatchNorm(Value x, Value weight, Value bias, Value mean, Value variance,
                BatchNormOptions options) {
  return Apply(Op::kBatchNorm, {x, weight, bias, mean, variance}, options);
}

Value MaxPool(Value x, PoolOptions options) { return Apply(Op::kMaxPool, {x}, options); }
Value AveragePool(Value x, PoolOptions options) { return Apply(Op::kAveragePool, {x}, options); }

Value Upsample(Value x, int factor) {
  return Apply(Op::kUpsample, {x}, {},
               {x.batch(), x.channels(), x.height() * factor, x.width() * factor});
}

Value Resize(Value x, int height, int width, ResizeOptions options) {
  if (height == x.height() && width == x.width()) return x;
  return Apply(Op::kResize, {x}, options, {x.batch(), x.channels(), height, width});
}

Value Mean(Value x, int height, int width) {
  return Apply(Op::kMean, {x}, {}, {x.batch(), x.channels(), height, width});
}

Value BinExpectation(Value x, int bins) {
  ABSL_CHECK_EQ(x.channels() % bins, 0);
  return Apply(Op::kBinExpectation, {x}, {},
               {x.batch(), x.channels() / bins, x.height(), x.width()});
}

Value LayerNorm(Value x, Value weight, Value bias, float eps) {
  return Apply(Op::kLayerNorm, {x, weight, bias}, NormOptions{eps});
}

Value RmsNorm(Value x, Value weight, float eps) {
  return Apply(Op::kRmsNorm, {x, weight}, NormOptions{eps});
}

Value TopValues(Value x, int k) { return Apply(Op::kTopValues, {x}, {}, {k}); }
Value TopIndices(Value x, int k) { return Apply(Op::kTopIndices, {x}, {}, {k}); }
Value Gather(Value x, Value indices) { return Apply(Op::kGather, {x, indices}); }

Value Attention(Value query, Value key, Value value, AttentionOptions options,
                const std::vector<Value>& terms) {
  std::vector<Value> inputs = {query, key, value};
  inputs.insert(inputs.end(), terms.begin(), terms.end());
  return Apply(Op::kAttention, inputs, options);
}

Value Deform(Value value, Value locations, Value weights, SampledLevels levels) {
  return Apply(Op::kDeform, {value, locations, weights}, std::move(levels));
}

Value GridSample(Value x, Value grid) { return Apply(Op::kGridSample, {x, grid}); }

Value Detach(Value x) { return x.graph().mode() == Mode::kTrain ? Apply(Op::kDetach, {x}) : x; }

Value Softmax(Value x) { return Apply(Op::kSoftmax, {x}); }
Value RowMax(Value x) { return Apply(Op::kRowMax, {x}); }
Value RowSum(Value x) { return Apply(Op::kRowSum, {x}); }
Value Exp(Value x) { return Apply(Op::kExp, {x}); }
Value Log(Value x) { return Apply(Op::kLog, {x}); }
Value Sqrt(Value x) { return Apply(Op::kSqrt, {x}); }
Value Sin(Value x) { return Apply(Op::kSin, {x}); }
Value Abs(Value x) { return Apply(Op::kAbs, {x}); }
Value Relu(Value x) { return Apply(Op::kRelu, {x}); }
Value Sigmoid(Value x) { return Apply(Op::kSigmoid, {x}); }
Value Silu(Value x) { return Apply(Op::kSilu, {x}); }
Value Gelu(Value x) { return Apply(Op::kGelu, {x}); }
Value HardSwish(Value x) { return Apply(Op::kHardSwish, {x}); }
Value PRelu(Value x, Value slope) { return Apply(Op::kPRelu, {x, slope}); }
Value Minimum(Value x, float high) { return Apply(Op::kMinimum, {x, Scalar(x.graph(), high)}); }

Value Clamp(Value x, float low, float high) {
  return Minimum(Apply(Op::kMaximum, {x, Scalar(x.graph(), low)}), high);
}

bool IsActivation(Op op) {
  return op == Op::kRelu || op == Op::kSigmoid || op == Op::kSilu || op == Op::kGelu;
}

Value operator+(Value a, Value b) { return Apply(Op::kAdd, {a, b}); }
Value operator-(Value a, Value b) { return Apply(Op::kSubtract, {a, b}); }
Value operator*(Value a, Value b) { return Apply(Op::kMultiply, {a, b}); }
Value operator/(Value a, Value b) { return Apply(Op::kDivide, {a, b}); }

Value Reshape(Value x, Dims dims) { return Apply(Op::kReshape, {x}, {}, std::move(dims)); }
Value Expand(Value x, Dims dims) { return Apply(Op::kExpand, {x}, {}, std::move(dims)); }
Value Permute(Value x, Axes axes) { return Apply(Op::kPermute, {x}, std::move(axes)); }

Value Slice(Value x, int axis, int64_t begin, int64_t end) {
  Dims dims = x.dims();
  dims.at(axis) = end - begin;
  return Apply(Op::kSlice, {x}, AxisOptions{axis, begin}, std::move(dims));
}

Value Features(Value x, int64_t begin, int64_t end) {
  return Slice(x, static_cast<int>(x.dims().size()) - 1, begin, end);
}

Value Concat(const std::vector<Value>& parts, int axis) {
  return parts.size() == 1 ? parts[0] : Apply(Op::kConcat, parts, AxisOptions{axis});
}

}  // namespace libreyolo::graph
