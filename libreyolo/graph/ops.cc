#include "libreyolo/graph/ops.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace libreyolo::graph {
namespace {

Value Apply(Op op, const std::vector<Value>& inputs, Dims dims,
            decltype(Node::options) options = {}) {
  Graph& graph = inputs.at(0).graph();
  Node node = {op, {}, std::move(dims), std::move(options), "", inputs[0].node().dtype};
  for (const Value input : inputs) {
    ABSL_CHECK(&input.graph() == &graph && input.node().dtype == node.dtype);
    node.inputs.push_back(input.id());
  }
  return graph.Add(std::move(node));
}

int64_t WindowCount(int side, int reach, int stride, int padding) {
  ABSL_CHECK_GE(side + 2 * padding, reach);
  return (side + 2 * padding - reach) / stride + 1;
}

Value Pool(Op op, Value x, PoolOptions options) {
  ABSL_CHECK_LE(2 * options.padding, options.window);
  const auto count = [&](int side) {
    return WindowCount(side, options.window, options.stride, options.padding);
  };
  return Apply(op, {x}, {x.batch(), x.channels(), count(x.height()), count(x.width())}, options);
}

Value Broadcasting(Op op, Value a, Value b) {
  const bool a_longer = a.dims().size() >= b.dims().size();
  Dims dims = (a_longer ? a : b).dims();
  const Dims& shorter = (a_longer ? b : a).dims();
  auto dim = dims.end() - std::ssize(shorter);
  for (const Dim other : shorter) {
    if (*dim == 1) *dim = other;
    ABSL_CHECK(other == *dim || other == 1) << "The shapes do not broadcast.";
    ++dim;
  }
  return Apply(op, {a, b}, std::move(dims));
}

Dim Product(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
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

Value Conv(Value x, Value weights, std::optional<Value> bias, ConvOptions options) {
  ABSL_CHECK_EQ(x.channels(), weights.dim(1) * options.groups);
  ABSL_CHECK_EQ(weights.dim(0) % options.groups, 0);
  ABSL_CHECK(!bias || bias->dims() == Dims{weights.dim(0)});
  const auto count = [&](int axis) {
    const int reach = (weights.dim(axis) - 1) * options.dilation + 1;
    return WindowCount(x.dim(axis), reach, options.stride, options.padding);
  };
  std::vector<Value> inputs = {x, weights};
  if (bias) inputs.push_back(*bias);
  return Apply(Op::kConv, inputs, {x.batch(), weights.dim(0), count(2), count(3)}, options);
}

Value BatchNorm(Value x, Value weight, Value bias, Value mean, Value variance,
                BatchNormOptions options) {
  for (const Value v : {weight, bias, mean, variance}) ABSL_CHECK(v.dims() == Dims{x.channels()});
  return Apply(Op::kBatchNorm, {x, weight, bias, mean, variance}, x.dims(), options);
}

Value MaxPool(Value x, PoolOptions options) { return Pool(Op::kMaxPool, x, options); }

Value AveragePool(Value x, PoolOptions options) { return Pool(Op::kAveragePool, x, options); }

Value Upsample(Value x, int factor) {
  return Apply(Op::kUpsample, {x},
               {x.batch(), x.channels(), x.height() * factor, x.width() * factor});
}

Value BinExpectation(Value x, int bins) {
  ABSL_CHECK_EQ(x.channels() % bins, 0);
  return Apply(Op::kBinExpectation, {x}, {x.batch(), x.channels() / bins, x.height(), x.width()});
}

Value Exp(Value x) { return Apply(Op::kExp, {x}, x.dims()); }
Value Sqrt(Value x) { return Apply(Op::kSqrt, {x}, x.dims()); }
Value Relu(Value x) { return Apply(Op::kRelu, {x}, x.dims()); }
Value Sigmoid(Value x) { return Apply(Op::kSigmoid, {x}, x.dims()); }
Value Silu(Value x) { return Apply(Op::kSilu, {x}, x.dims()); }
bool IsActivation(Op op) { return op == Op::kRelu || op == Op::kSigmoid || op == Op::kSilu; }

Value operator+(Value a, Value b) { return Broadcasting(Op::kAdd, a, b); }
Value operator-(Value a, Value b) { return Broadcasting(Op::kSubtract, a, b); }
Value operator*(Value a, Value b) { return Broadcasting(Op::kMultiply, a, b); }
Value operator/(Value a, Value b) { return Broadcasting(Op::kDivide, a, b); }

Value Reshape(Value x, Dims dims) {
  ABSL_CHECK(Product(dims) == Product(x.dims())) << "A reshape must keep the number of elements.";
  return Apply(Op::kReshape, {x}, std::move(dims));
}

Value Permute(Value x, Axes axes) {
  Dims dims;
  for (const int axis : axes) {
    ABSL_CHECK_EQ(std::ranges::count(axes, axis), 1);
    dims.push_back(x.dims().at(axis));
  }
  ABSL_CHECK_EQ(dims.size(), x.dims().size());
  return Apply(Op::kPermute, {x}, std::move(dims), std::move(axes));
}

Value Slice(Value x, int axis, int64_t begin, int64_t end) {
  ABSL_CHECK(0 <= begin && begin < end && end <= x.dim(axis));
  Dims dims = x.dims();
  dims[axis] = end - begin;
  return Apply(Op::kSlice, {x}, std::move(dims), AxisOptions{axis, begin});
}

Value Concat(const std::vector<Value>& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  Dims dims = parts.at(0).dims();
  int64_t length = 0;
  for (const Value part : parts) {
    dims.at(axis) = part.dim(axis);
    ABSL_CHECK(part.dims() == dims) << "The parts differ in another axis.";
    length += part.dim(axis);
  }
  dims[axis] = length;
  return Apply(Op::kConcat, parts, std::move(dims), AxisOptions{axis});
}

}  // namespace libreyolo::graph
