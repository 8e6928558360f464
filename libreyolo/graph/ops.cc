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

int64_t WindowCount(int padded_side, int reach, int stride) {
  ABSL_CHECK_GE(padded_side, reach);
  return (padded_side - reach) / stride + 1;
}

Value Pool(Op op, Value x, PoolOptions options) {
  ABSL_CHECK_LE(2 * options.padding, options.window);
  const auto count = [&](int side) {
    return WindowCount(side + 2 * options.padding + options.trailing_zeros, options.window,
                       options.stride);
  };
  return Apply(op, {x}, {x.batch(), x.channels(), count(x.height()), count(x.width())}, options);
}

Dims WithLast(Dims dims, Dim last) {
  dims.back() = last;
  return dims;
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
  ABSL_CHECK_EQ(x.channels(), weights.dim(1) * options.groups);
  ABSL_CHECK_EQ(weights.dim(0) % options.groups, 0);
  ABSL_CHECK(!bias || bias->dims() == Dims{weights.dim(0)});
  const auto count = [&](int axis) {
    const int reach = (weights.dim(axis) - 1) * options.dilation + 1;
    return WindowCount(x.dim(axis) + 2 * options.padding + options.trailing_zeros, reach,
                       options.stride);
  };
  std::vector<Value> inputs = {x, weights};
  if (bias) inputs.push_back(*bias);
  return Apply(Op::kConv, inputs, {x.batch(), weights.dim(0), count(2), count(3)}, options);
}

Value Linear(Value x, Value weights, std::optional<Value> bias) {
  ABSL_CHECK(x.dims().size() == 3 && x.features() == weights.dim(1));
  ABSL_CHECK(!bias || bias->dims() == Dims{weights.dim(0)});
  std::vector<Value> inputs = {x, weights};
  if (bias) inputs.push_back(*bias);
  return Apply(Op::kLinear, inputs, WithLast(x.dims(), weights.dim(0)), ConvOptions{});
}

Value MatMul(Value a, Value b) {
  ABSL_CHECK(a.dims().size() == 4 && b.dims() == (Dims{a.batch(), a.dim(1), a.dim(3), b.dim(3)}));
  return Apply(Op::kMatMul, {a, b}, WithLast(a.dims(), b.features()));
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

Value Resize(Value x, int height, int width, ResizeOptions options) {
  if (height == x.height() && width == x.width()) return x;
  return Apply(Op::kResize, {x}, {x.batch(), x.channels(), height, width}, options);
}

Value Mean(Value x, int height, int width) {
  ABSL_CHECK((height == 1 || height == x.height()) && (width == 1 || width == x.width()));
  return Apply(Op::kMean, {x}, {x.batch(), x.channels(), height, width});
}

Value BinExpectation(Value x, int bins) {
  ABSL_CHECK_EQ(x.channels() % bins, 0);
  return Apply(Op::kBinExpectation, {x}, {x.batch(), x.channels() / bins, x.height(), x.width()});
}

Value Softmax(Value x) { return Apply(Op::kSoftmax, {x}, x.dims()); }

Value LayerNorm(Value x, Value weight, Value bias, float eps) {
  ABSL_CHECK(weight.dims() == Dims{x.features()} && bias.dims() == weight.dims());
  return Apply(Op::kLayerNorm, {x, weight, bias}, x.dims(), NormOptions{eps});
}

Value RmsNorm(Value x, Value weight, float eps) {
  ABSL_CHECK(weight.dims() == Dims{x.features()});
  return Apply(Op::kRmsNorm, {x, weight}, x.dims(), NormOptions{eps});
}

Value RowMax(Value x) { return Apply(Op::kRowMax, {x}, WithLast(x.dims(), 1)); }
Value RowSum(Value x) { return Apply(Op::kRowSum, {x}, WithLast(x.dims(), 1)); }

Value TopValues(Value x, int k) {
  ABSL_CHECK_LE(k, x.features());
  return Apply(Op::kTopValues, {x}, WithLast(x.dims(), k));
}

Value TopIndices(Value x, int k) {
  ABSL_CHECK_LE(k, x.features());
  return x.graph().Add({.op = Op::kTopIndices,
                        .inputs = {x.id()},
                        .dims = WithLast(x.dims(), k),
                        .dtype = DType::kInt64});
}

Value Gather(Value x, Value indices) {
  const Dim batch = x.batch() == 1 ? indices.batch() : x.batch();
  ABSL_CHECK(indices.node().dtype == DType::kInt64 &&
             (indices.batch() == 1 || indices.batch() == batch));
  return x.graph().Add({Op::kGather, {x.id(), indices.id()}, {batch, indices.dim(1), x.dim(2)}});
}

Value Attention(Value query, Value key, Value value, AttentionOptions options,
                const std::vector<Value>& terms) {
  ABSL_CHECK(key.dims() == value.dims() && terms.size() <= 2 &&
             query.dims() == (Dims{key.batch(), query.dim(1), key.dim(2), key.dim(3)}));
  std::vector<Value> inputs = {query, key, value};
  for (const Value term : terms) {
    ABSL_CHECK((term.batch() == query.batch() || query.batch().ForBatch(1) % term.dim(0) == 0) &&
               term.dim(2) == query.dim(1) && term.dim(3) == key.dim(1));
    inputs.push_back(term);
  }
  return Apply(Op::kAttention, inputs, query.dims(), options);
}

Value Deform(Value value, Value locations, Value weights, SampledLevels levels) {
  int tokens = 0, points = 0;
  for (const SampledLevel& level : levels) {
    tokens += level.height * level.width;
    points += level.points;
  }
  const Dims samples = {value.batch(), weights.dim(1), value.dim(2), points, 2};
  ABSL_CHECK(tokens == value.dim(1) && locations.dims() == samples &&
             weights.dims() == Dims(samples.begin(), samples.end() - 1));
  return Apply(Op::kDeform, {value, locations, weights}, WithLast(weights.dims(), value.features()),
               std::move(levels));
}

Value GridSample(Value x, Value grid) {
  ABSL_CHECK(grid.batch() == x.batch() && grid.dim(3) == 2);
  return Apply(Op::kGridSample, {x, grid}, {x.batch(), x.channels(), grid.dim(1), grid.dim(2)});
}

Value Detach(Value x) {
  return x.graph().mode() == Mode::kTrain ? Apply(Op::kDetach, {x}, x.dims()) : x;
}

Value Exp(Value x) { return Apply(Op::kExp, {x}, x.dims()); }
Value Log(Value x) { return Apply(Op::kLog, {x}, x.dims()); }
Value Sqrt(Value x) { return Apply(Op::kSqrt, {x}, x.dims()); }
Value Sin(Value x) { return Apply(Op::kSin, {x}, x.dims()); }
Value Abs(Value x) { return Apply(Op::kAbs, {x}, x.dims()); }
Value Relu(Value x) { return Apply(Op::kRelu, {x}, x.dims()); }
Value Sigmoid(Value x) { return Apply(Op::kSigmoid, {x}, x.dims()); }
Value Silu(Value x) { return Apply(Op::kSilu, {x}, x.dims()); }
Value Gelu(Value x) { return Apply(Op::kGelu, {x}, x.dims()); }

Value HardSwish(Value x) { return Apply(Op::kHardSwish, {x}, x.dims()); }
Value PRelu(Value x, Value slope) { return Broadcasting(Op::kPRelu, x, slope); }
Value Minimum(Value x, float high) {
  return Broadcasting(Op::kMinimum, x, Scalar(x.graph(), high));
}

Value Clamp(Value x, float low, float high) {
  return Minimum(Broadcasting(Op::kMaximum, x, Scalar(x.graph(), low)), high);
}

bool IsActivation(Op op) {
  return op == Op::kRelu || op == Op::kSigmoid || op == Op::kSilu || op == Op::kGelu;
}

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

Value Features(Value x, int64_t begin, int64_t end) {
  return Slice(x, static_cast<int>(x.dims().size()) - 1, begin, end);
}

Value Expand(Value x, Dims dims) {
  auto target = dims.rbegin();
  for (auto dim = x.dims().rbegin(); dim != x.dims().rend(); ++dim, ++target) {
    ABSL_CHECK(target != dims.rend() && (*dim == 1 || *dim == *target))
        << "The shapes do not broadcast.";
  }
  return Apply(Op::kExpand, {x}, std::move(dims));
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
