#include "importers/onnx/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "importers/onnx/movement.h"
#include "libreyolo/graph/passes/quantize.h"

namespace libreyolo::importer {
namespace {

using graph::Op;

double Compute(Op op, double a, double b) {
  switch (op) {
    case Op::kExp:
      return std::exp(a);
    case Op::kLog:
      return std::log(a);
    case Op::kSqrt:
      return std::sqrt(a);
    case Op::kSin:
      return std::sin(a);
    case Op::kAbs:
      return std::abs(a);
    case Op::kRelu:
      return a < 0 ? 0 : a;
    case Op::kSigmoid:
      return 1 / (1 + std::exp(-a));
    case Op::kGelu:
      return a * std::erfc(-a / std::numbers::sqrt2) / 2;
    case Op::kHardSwish:
      return a * std::clamp(a / 6 + 0.5, 0.0, 1.0);
    case Op::kPRelu:
      return a < 0 ? a * b : a;
    case Op::kAdd:
      return a + b;
    case Op::kSubtract:
      return a - b;
    case Op::kMultiply:
      return a * b;
    case Op::kDivide:
      return a / b;
    case Op::kMinimum:
      return b < a ? b : a;
    case Op::kMaximum:
      return b > a ? b : a;
    default:
      Unsupported("the operator is not an elementwise one");
  }
}

// Cuts off the fraction, and wraps around as an integer of that type does.
double AsInteger(double value, DType type) {
  value = std::isfinite(value) ? std::trunc(value) : 0;
  if (ElementSize(type) == 8) return value;
  const double range = std::ldexp(1, 8 * static_cast<int>(ElementSize(type)));
  const bool is_signed = type == DType::kInt8 || type == DType::kInt16 || type == DType::kInt32;
  const double low = is_signed ? -range / 2 : 0;
  return value - std::floor((value - low) / range) * range;
}

Symbol IntegerArithmetic(Op op, const Symbol& a, const Symbol& b) {
  const DType type = a.type;
  // These cannot leave the range in which floats are exact.
  if ((op == Op::kMinimum || op == Op::kMaximum) && !a.known() && b.size() > 0 &&
      (!b.known() || (b.size() == 1 && std::abs(b.Number()) < kMaxExactInteger)))
    return Apply(op, {a, b});
  // The usual arithmetic on indices, which needs no wrapping around.
  if (type == DType::kInt64 && op == Op::kAdd)
    return Map("integers", {a, b}, type, [](double x, double y, double) { return x + y; });
  if (type == DType::kInt64 && op == Op::kMultiply)
    return Map("integers", {a, b}, type, [](double x, double y, double) { return x * y; });
  return Map("integers", {a, b}, type,
             [=](double x, double y, double) { return AsInteger(Compute(op, x, y), type); });
}

// The engine knows a factor for each channel or feature by a shape without leading ones.
Symbol Trimmed(const Symbol& operand, const Symbol& other) {
  if (!operand.known() || operand.rank() > other.rank()) return operand;
  const auto first = std::ranges::find_if(operand.shape, [](int64_t side) { return side != 1; });
  return Reshape(operand, Shape(first, operand.shape.end()));
}

Symbol ReduceRows(Reduction reduction, const Symbol& x) {
  const int64_t length = x.shape.back();
  if (!x.known() && x.is_float()) {
    if (reduction == Reduction::kSum) return Apply(Op::kRowSum, {x});
    if (reduction == Reduction::kMean) return Apply(Op::kRowSum, {x}) / static_cast<double>(length);
    if (reduction == Reduction::kMax) return Apply(Op::kRowMax, {x});
    if (reduction == Reduction::kMin) return Apply(Op::kRowMax, {x * -1}) * -1;
  }
  const double bound = x.type == DType::kBool ? reduction == Reduction::kMin : INFINITY;
  const auto [op, start] = reduction == Reduction::kMax       ? std::pair(Op::kMaximum, -bound)
                           : reduction == Reduction::kMin     ? std::pair(Op::kMinimum, bound)
                           : reduction == Reduction::kProduct ? std::pair(Op::kMultiply, 1.0)
                                                              : std::pair(Op::kAdd, 0.0);
  const int64_t rows = x.Count(0, x.rank() - 1);
  const Symbol total = Custom("reduce", {x}, x.type, With(x.shape, x.rank() - 1, 1),
                              [=](auto in, Elements out, ThreadPool&) {
                                for (int64_t row = 0; row < rows; ++row) {
                                  double value = start;
                                  for (int64_t i = 0; i < length; ++i)
                                    value = Compute(op, value, in[0][row * length + i]);
                                  out.Set(row, value);
                                }
                              });
  return reduction == Reduction::kMean ? total / static_cast<double>(length) : total;
}

}  // namespace

Symbol Elementwise(Op op, const Symbol& x) {
  if (!x.known() && (x.is_float() || op == Op::kRelu)) return Apply(op, {x});
  return Map("elementwise", {x}, x.type,
             [=](double a, double, double) { return Compute(op, a, 0); });
}

Symbol Elementwise(Op op, Symbol a, Symbol b) {
  const DType type = a.type;
  if (!a.is_float()) return IntegerArithmetic(op, a, b);
  if (a.size() == 0 || b.size() == 0 || (a.known() && b.known()))
    return Map("", {a, b}, type, [=](double x, double y, double) { return Compute(op, x, y); });
  // The engine's passes look for a constant in the second place.
  if (a.known() && (op == Op::kAdd || op == Op::kMultiply)) std::swap(a, b);
  if (op == Op::kSubtract && b.known()) return a + b * -1;
  const bool scales = op == Op::kMultiply || op == Op::kDivide;
  if ((scales || op == Op::kAdd) && b.known() && b.size() == 1 && b.Number() == (scales ? 1 : 0))
    return Reshape(a, Broadcast(a.shape, b.shape));
  return Apply(op, {a, Trimmed(b, a)});
}

Symbol Cast(const Symbol& x, DType type) {
  if (type == x.type) return x;
  if (type == DType::kBool)
    return Map("cast", {x}, type, [](double a, double, double) { return a != 0; });
  const bool keeps_values = IsFloat(type) || (!x.is_float() && type == DType::kInt64);
  if (keeps_values && !x.known()) return {type, x.shape, {}, x.builder, x.node};
  if (type == DType::kInt64 && x.is_float()) {
    return Map("cast", {x}, type, [](double a, double, double) {
      return std::abs(a) < 0x1p62 ? static_cast<double>(static_cast<int64_t>(a)) : a;
    });
  }
  return Map("cast", {x}, type,
             [=](double a, double, double) { return keeps_values ? a : AsInteger(a, type); });
}

Symbol AtLeast(const Symbol& x, double low) {
  if (low == 0) return Elementwise(Op::kRelu, x);
  return Elementwise(Op::kMaximum, x, Scalar(low, x.type));
}

Symbol AtMost(const Symbol& x, double high) {
  return Elementwise(Op::kMinimum, x, Scalar(high, x.type));
}

Symbol Reduce(Reduction reduction, const Symbol& x, const graph::Axes& axes) {
  if (axes.empty()) return x;
  Shape shape = x.shape;
  for (const int axis : axes) shape[axis] = 1;
  const bool averages = reduction == Reduction::kMean;
  if (!x.known() && x.is_float() && x.rank() == 4 && axes[0] >= 2 &&
      (averages || reduction == Reduction::kSum)) {
    const Symbol mean = Apply(Op::kMean, {x}, {}, shape);
    const int64_t count = x.size() / mean.size();
    return averages ? mean : mean * static_cast<double>(count);
  }
  graph::Axes order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
  }
  const int kept = static_cast<int>(order.size());
  order.insert(order.end(), axes.begin(), axes.end());
  const Symbol moved = Permute(x, order);
  Shape rows(moved.shape.begin(), moved.shape.begin() + kept);
  rows.push_back(moved.Count(kept, x.rank()));
  return Reshape(ReduceRows(reduction, Reshape(moved, rows)), shape);
}

Symbol MatMul(const Symbol& a, const Symbol& b) {
  Require(a.rank() > 0 && b.rank() > 0, "a product needs an axis in each operand");
  if (!a.is_float()) Unsupported("a product of integers is not supported");
  const int64_t inner = a.shape.back();
  if (b.rank() == 1) {
    const Symbol column = MatMul(a, Reshape(b, {b.size(), 1}));
    return Reshape(column, Shape(a.shape.begin(), a.shape.end() - 1));
  }
  const int64_t columns = b.shape.back(), rows = a.rank() > 1 ? a.shape[a.rank() - 2] : 1;
  if (b.shape[b.rank() - 2] != inner)
    Refuse("tensors of ", ShapeText(a.shape), " and ", ShapeText(b.shape), " have no product");
  const Shape batch = Broadcast(Shape(a.shape.begin(), a.shape.end() - std::min(a.rank(), 2)),
                                Shape(b.shape.begin(), b.shape.end() - 2));
  const auto batch_of = [&](Shape matrix) {
    matrix.insert(matrix.begin(), batch.begin(), batch.end());
    return matrix;
  };
  const Shape shape = a.rank() > 1 ? batch_of({rows, columns}) : batch_of({columns});
  if (a.size() == 0 || b.size() == 0) return Zeros(a.type, shape);
  if (b.known() && b.size() == inner * columns) {
    const Symbol weights = Permute(Reshape(Cast(b, DType::kFloat32), {inner, columns}), {1, 0});
    const Shape tokens = a.rank() == 3 && rows > 1 ? a.shape : Shape{1, a.size() / inner, inner};
    return Reshape(
        Apply(Op::kLinear, {LayerInput(a, tokens, weights), weights}, graph::ConvOptions{}), shape);
  }
  const int64_t heads = batch.empty() ? 1 : batch.back(), outer = ElementCount(batch) / heads;
  const auto stacked = [&](const Symbol& x, int64_t height, int64_t width) {
    return Reshape(Expand(x, batch_of({height, width})), {outer, heads, height, width});
  };
  return Reshape(Apply(Op::kMatMul, {stacked(a, rows, inner), stacked(b, inner, columns)}), shape);
}

Symbol Tanh(const Symbol& x) {
  if (!x.known()) return Elementwise(Op::kSigmoid, x * 2) * 2 - 1;
  return Map("", {x}, x.type, [](double a, double, double) { return std::tanh(a); });
}

Symbol HardSigmoid(const Symbol& x, double slope, double offset) {
  return AtMost(AtLeast(x * slope + offset, 0), 1);
}

Symbol LayerInput(const Symbol& x, const Shape& shape, const Symbol& weights) {
  if (x.known()) return Reshape(x, shape);
  const graph::Node& node = x.builder->graph[x.node];
  if (node.op != Op::kFakeQuant || !graph::ExactRowScales(weights.data.Reshaped(weights.shape)))
    return Reshape(x, shape);
  const Symbol source = {x.type, x.shape, {}, x.builder, node.inputs[0]};
  return Apply(Op::kFakeQuant, {Reshape(source, shape)},
               graph::FakeQuantOptions{.quantizer = node.get<graph::FakeQuantOptions>().quantizer,
                                       .int8_layer = true,
                                       .short_rows = true});
}

}  // namespace libreyolo::importer
