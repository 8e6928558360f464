// The operators that treat each element by itself.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "importers/onnx/arithmetic.h"
#include "importers/onnx/movement.h"
#include "importers/onnx/rules.h"

namespace libreyolo::importer {
namespace {

using graph::Op;

template <Op kOp>
Lowered Unary(const Call& call) {
  return Elementwise(kOp, call[0]);
}

template <Op kOp>
Lowered Folded(const Call& call) {
  Symbol result = call[0];
  for (int i = 1; i < call.count(); ++i) {
    Require(call[i].type == result.type, "its inputs differ in type");
    result = Elementwise(kOp, result, call[i]);
  }
  return result;
}

Symbol Sigmoid(const Symbol& x) { return Elementwise(Op::kSigmoid, x); }

// Written so that no exponential overflows.
Symbol Softplus(const Symbol& x) {
  const Symbol small = Elementwise(Op::kExp, Elementwise(Op::kAbs, x) * -1);
  return AtLeast(x, 0) + Elementwise(Op::kLog, small + 1);
}

Symbol Elu(const Symbol& x, double alpha, double width) {
  return AtLeast(x, 0) + (Elementwise(Op::kExp, AtMost(x, 0) / width) - 1) * alpha;
}

Lowered Gelu(const Call& call) {
  const Symbol& x = call.Floats(0);
  if (call.Text("approximate") != "tanh") return Elementwise(Op::kGelu, x);
  return x * Sigmoid((x * x * 0.044715 + 1) * x * (2 * std::sqrt(2 / std::numbers::pi)));
}

Lowered Clip(const Call& call) {
  Symbol x = call[0];
  if (call.Has("min")) x = AtLeast(x, call.Number("min", 0));
  if (call.Has("max")) x = AtMost(x, call.Number("max", 0));
  if (call.has(1))
    x = call[1].known() ? AtLeast(x, call[1].Number()) : Elementwise(Op::kMaximum, x, call[1]);
  return call.has(2) ? Elementwise(Op::kMinimum, x, call[2]) : x;
}

Lowered Pow(const Call& call) {
  const Symbol& x = call[0];
  if (x.is_float() && call[1].known() && call[1].size() == 1 && call[1].rank() <= x.rank()) {
    const double exponent = call[1].Number();
    if (exponent == 1) return x;
    if (exponent == 2) return x * x;
    if (exponent == 3) return x * x * x;
    if (exponent == 0.5) return Elementwise(Op::kSqrt, x);
  }
  return Map("pow", {x, call[1]}, x.type, [whole = !x.is_float()](double a, double b, double) {
    return whole ? std::trunc(std::pow(a, b)) : std::pow(a, b);
  });
}

Lowered Mod(const Call& call) {
  const bool like_c = call.Integer("fmod", 0) != 0, whole = !call[0].is_float();
  return Map("mod", {call[0], call[1]}, call[0].type, [=](double a, double b, double) {
    Require(b != 0 || !whole, "an integer is divided by zero");
    const double rest = std::fmod(a, b);
    return like_c || rest == 0 || (rest < 0) == (b < 0) ? rest : rest + b;
  });
}

Lowered IsInf(const Call& call) {
  const bool low = call.Integer("detect_negative", 1), high = call.Integer("detect_positive", 1);
  return Map("compare", {call[0]}, DType::kBool,
             [=](double a, double, double) { return std::isinf(a) && (a < 0 ? low : high); });
}

// A scale or a zero point, in a shape that broadcasts to `x`.
Symbol AlongAxis(const Call& call, const Symbol& x, const Symbol& numbers) {
  if (call.Integer("block_size", 0) != 0) Unsupported("blocks are not supported");
  if (numbers.size() == 1) return Reshape(numbers, {});
  return Reshape(numbers,
                 With(Shape(x.rank(), 1), x.Axis(call.Integer("axis", 1)), numbers.size()));
}

constexpr std::string_view kLevels = "levels";

// The rounding of a whole tensor to 8 bits, which the engine has an operator for.
std::optional<quant::Quantizer> RoundingOf(const Call& call, DType type) {
  const auto is_number = [&](int i) { return call[i].known() && call[i].size() == 1; };
  if (call[0].known() || call[0].rank() == 0 || ElementSize(type) != 1 || !is_number(1) ||
      (call.has(2) && !is_number(2)) || !(call[1].Number() > 0))
    return std::nullopt;
  const double zero = (call.has(2) ? call[2].Number() : 0) - (type == DType::kUInt8 ? 128 : 0);
  Require(zero >= -128 && zero <= 127, "the zero point does not fit its type");
  return quant::Quantizer{.scale = static_cast<float>(call[1].Number()),
                          .zero_point = static_cast<float>(zero)};
}

Lowered QuantizeLinear(const Call& call) {
  const int64_t stated = call.Integer("output_dtype", 0);
  const DType type = call.has(2) ? call[2].type : stated ? TypeOf(stated) : DType::kUInt8;
  if (IsFloat(type) || ElementSize(type) > 2) Unsupported("only 8 and 16 bits are supported");
  const double range = ElementSize(type) == 1 ? 256 : 65536;
  const double low = type == DType::kInt8 || type == DType::kInt16 ? -range / 2 : 0;
  Symbol x = Cast(call[0], DType::kFloat32);
  const std::optional<quant::Quantizer> rounding = RoundingOf(call, type);
  if (rounding) x = Apply(Op::kFakeQuant, {x}, graph::FakeQuantOptions{*rounding});
  return Map(
      kLevels,
      {x, AlongAxis(call, x, call[1]), call.has(2) ? AlongAxis(call, x, call[2]) : Scalar(0)}, type,
      [=](double value, double scale, double zero) {
        const float level = std::nearbyint(static_cast<float>(value / scale));
        return std::clamp(level + zero, low, low + range - 1);
      });
}

Lowered DequantizeLinear(const Call& call) {
  const Symbol& x = call[0];
  const DType type = call.Floats(1).type;
  // After a QuantizeLinear with the same numbers, the levels themselves are never needed.
  if (const std::optional<quant::Quantizer> wanted = RoundingOf(call, x.type)) {
    const graph::Graph& graph = x.builder->graph;
    const auto* custom = std::get_if<graph::CustomOptions>(&graph[x.node].options);
    const graph::NodeId source =
        custom && custom->kind == kLevels ? graph[x.node].inputs[0] : x.node;
    const auto* rounding = std::get_if<graph::FakeQuantOptions>(&graph[source].options);
    if (rounding && rounding->quantizer.scale == wanted->scale &&
        rounding->quantizer.zero_point == wanted->zero_point)
      return Symbol{type, x.shape, {}, x.builder, source};
  }
  return Map(
      "dequantize",
      {x, AlongAxis(call, x, call[1]), call.has(2) ? AlongAxis(call, x, call[2]) : Scalar(0)}, type,
      [](double level, double scale, double zero) { return (level - zero) * scale; });
}

#define LY_RULE(name, expression) {name, [](const Call& call) -> Lowered { return expression; }}
// The expression is a function of the elements `a` and `b` of the operands.
#define LY_FUNCTION(name, expression) \
  LY_RULE(name,                       \
          Map(name, {call[0]}, call[0].type, [](double a, double, double) { return expression; }))
#define LY_PREDICATE(name, second, expression)                   \
  LY_RULE(name, Map(name, {call[0], call[second]}, DType::kBool, \
                    [](double a, [[maybe_unused]] double b, double) { return expression; }))

constexpr Rule kElementwiseRules[] = {
    {"Abs", Unary<Op::kAbs>},
    {"Exp", Unary<Op::kExp>},
    {"HardSwish", Unary<Op::kHardSwish>},
    {"Log", Unary<Op::kLog>},
    {"Relu", Unary<Op::kRelu>},
    {"Sigmoid", Unary<Op::kSigmoid>},
    {"Sin", Unary<Op::kSin>},
    {"Sqrt", Unary<Op::kSqrt>},
    {"Add", Folded<Op::kAdd>},
    {"Sum", Folded<Op::kAdd>},
    {"Sub", Folded<Op::kSubtract>},
    {"Mul", Folded<Op::kMultiply>},
    {"Div", Folded<Op::kDivide>},
    {"Min", Folded<Op::kMinimum>},
    {"Max", Folded<Op::kMaximum>},
    {"And", Folded<Op::kMinimum>},
    {"Or", Folded<Op::kMaximum>},
    {"PRelu", Folded<Op::kPRelu>},
    {"Clip", Clip},
    {"Gelu", Gelu},
    {"com.microsoft.Gelu", Gelu},
    {"IsInf", IsInf},
    {"Mod", Mod},
    {"Pow", Pow},
    {"QuantizeLinear", QuantizeLinear},
    {"DequantizeLinear", DequantizeLinear},
    LY_RULE("Mean", Folded<Op::kAdd>(call)[0] / call.count()),
    LY_RULE("Neg", call[0] * -1),
    LY_RULE("Reciprocal", 1 / call.Floats(0)),
    LY_RULE("Tanh", Tanh(call.Floats(0))),
    LY_RULE("Softplus", Softplus(call.Floats(0))),
    LY_RULE("Softsign", call.Floats(0) / (Elementwise(Op::kAbs, call[0]) + 1)),
    LY_RULE("Mish", call[0] * Tanh(Softplus(call.Floats(0)))),
    LY_RULE("Swish", call[0] * Sigmoid(call.Floats(0) * call.Number("alpha", 1))),
    LY_RULE("com.microsoft.QuickGelu",
            call[0] * Sigmoid(call.Floats(0) * call.Number("alpha", 1.702))),
    LY_RULE("Elu", Elu(call.Floats(0), call.Number("alpha", 1), 1)),
    LY_RULE("Celu", Elu(call.Floats(0), call.Number("alpha", 1), call.Number("alpha", 1))),
    LY_RULE("Selu", Elu(call.Floats(0), call.Number("alpha", 1.6732632), 1) *
                        call.Number("gamma", 1.050701)),
    LY_RULE("LeakyRelu",
            Elementwise(Op::kPRelu, call.Floats(0), Scalar(call.Number("alpha", 0.01)))),
    LY_RULE("HardSigmoid",
            HardSigmoid(call.Floats(0), call.Number("alpha", 0.2), call.Number("beta", 0.5))),
    LY_RULE("Cast", Cast(call[0], TypeOf(call.Integer("to")))),
    LY_RULE("CastLike", Cast(call[0], call[1].type)),
    LY_RULE("Where", Map("Where", {call[0], call[1], call[2]}, call[1].type,
                         [](double chooses, double a, double b) { return chooses != 0 ? a : b; })),
    LY_FUNCTION("Acos", std::acos(a)),
    LY_FUNCTION("Asin", std::asin(a)),
    LY_FUNCTION("Atan", std::atan(a)),
    LY_FUNCTION("Ceil", std::ceil(a)),
    LY_FUNCTION("Cos", std::cos(a)),
    LY_FUNCTION("Erf", std::erf(a)),
    LY_FUNCTION("Floor", std::floor(a)),
    LY_FUNCTION("Round", std::nearbyint(a)),
    LY_FUNCTION("Sign", a > 0   ? 1
                        : a < 0 ? -1
                                : a),
    LY_FUNCTION("Tan", std::tan(a)),
    LY_PREDICATE("IsNaN", 0, std::isnan(a)),
    LY_PREDICATE("Not", 0, a == 0),
    LY_PREDICATE("Xor", 1, (a != 0) != (b != 0)),
    LY_PREDICATE("Equal", 1, a == b),
    LY_PREDICATE("Greater", 1, a > b),
    LY_PREDICATE("GreaterOrEqual", 1, a >= b),
    LY_PREDICATE("Less", 1, a < b),
    LY_PREDICATE("LessOrEqual", 1, a <= b),
};

#undef LY_PREDICATE
#undef LY_FUNCTION
#undef LY_RULE

}  // namespace

std::span<const Rule> ElementwiseRules() { return kElementwiseRules; }

}  // namespace libreyolo::importer
