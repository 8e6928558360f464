#include "importers/onnx/symbol.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/strip.h"
#include "libreyolo/backends/cpu/plan.h"
#include "libreyolo/graph/op_table.h"
#include "libreyolo/graph/ops.h"

namespace libreyolo::importer {
namespace {

DType StorageOf(DType type) {
  return IsFloat(type) && type != DType::kFloat64 ? DType::kFloat32 : DType::kFloat64;
}

graph::Dims DimsOf(const Shape& shape) { return {shape.begin(), shape.end()}; }

Builder* BuilderOf(const Symbols& symbols) {
  const auto computed = std::ranges::find(symbols, false, &Symbol::known);
  return computed == symbols.end() ? nullptr : computed->builder;
}

// Calls `visit` with a zero of the C++ type that holds `type`.
template <class Visit>
void WithPlainType(DType type, Visit visit) {
  switch (type) {
    case DType::kFloat64:
      return visit(double{});
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kBool:
    case DType::kUInt8:
      return visit(uint8_t{});
    case DType::kUInt16:
      return visit(uint16_t{});
    case DType::kUInt32:
      return visit(uint32_t{});
    case DType::kUInt64:
      return visit(uint64_t{});
    default:
      Unsupported("the type ", DTypeName(type), " is not supported");
  }
}

template <class T>
T Saturated(double value) {
  using Limits = std::numeric_limits<T>;
  if (!Limits::is_integer) return static_cast<T>(value);
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value > static_cast<double>(Limits::lowest()) ? static_cast<T>(value) : Limits::lowest();
}

// Runs a graph of one input and one node.
Symbol Evaluated(Builder& scratch, const Symbol& input, const Symbol& result) {
  scratch.graph.AddOutput("", scratch.ValueOf(result));
  ThreadPool this_thread(1);
  cpu::Weights weights(scratch.parameters);
  cpu::Plan plan(scratch.graph, 1, weights, this_thread);
  const Elements from = input.elements();
  float* const to = plan.inputs()[0].floats();
  for (int64_t i = 0; i < input.size(); ++i) to[i] = static_cast<float>(from[i]);
  if (absl::Status status = plan.Run(this_thread, {}); !status.ok()) throw Refusal{status};
  const Tensor floats = CopyOf(plan.outputs()[0].AsFloats());
  return Table(result.type, result.shape, [in = Elements(floats)](int64_t i) { return in[i]; });
}

}  // namespace

int Symbol::Axis(int64_t axis) const {
  Require(axis >= -rank() && axis < rank(), "a tensor of ", ShapeText(shape), " has no axis ",
          axis);
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

int64_t Symbol::Count(int begin, int end) const {
  return ElementCount(std::span(shape).subspan(begin, end - begin));
}

Elements Symbol::elements() const {
  if (!known()) throw NotKnown();
  return Elements(data);
}

std::vector<double> Symbol::Numbers() const {
  const Elements all = elements();
  std::vector<double> numbers(size());
  for (int64_t i = 0; double& number : numbers) number = all[i++];
  return numbers;
}

Shape Symbol::Integers() const {
  constexpr int64_t kMost = int64_t{1} << 60;
  Shape integers;
  for (const double number : Numbers())
    integers.push_back(std::clamp(Saturated<int64_t>(number), -kMost, kMost));
  return integers;
}

double Symbol::Number() const {
  Require(size() == 1, "one number is needed, not ", ShapeText(shape));
  return elements()[0];
}

int64_t Symbol::Integer() const {
  Require(size() == 1, "one number is needed, not ", ShapeText(shape));
  return Integers()[0];
}

Symbol Builder::Input(std::string name, DType type, const Shape& shape) {
  CheckShape(shape);
  return {type, shape, {}, this, graph::Input(graph, std::move(name), DimsOf(shape)).id()};
}

graph::Value Builder::ValueOf(const Symbol& symbol) {
  if (!symbol.known()) return {graph, symbol.node};
  Require(symbol.size() > 0, "an operand has no elements");
  Tensor floats = symbol.data.ToFloat32().Reshaped(symbol.shape);
  if (!symbol.is_float()) CheckExact(floats.floats().data(), floats.size());
  if (symbol.size() == 1) return graph::Constant(graph, std::move(floats));
  const std::string key = absl::StrCat(parameters.size());
  parameters.Set(key, std::move(floats));
  return graph.Add({.op = graph::Op::kParameter, .dims = DimsOf(symbol.shape), .name = key});
}

Symbol Builder::Add(graph::Node node, std::span<const Symbol> inputs, DType type) {
  std::vector<graph::Value> values;
  for (const Symbol& input : inputs) values.push_back(ValueOf(input));
  node.name = name;
  // Indices are floats like everything else here, so the node is checked as if it gave the values.
  const bool gives_indices = node.op == graph::Op::kTopIndices;
  if (gives_indices) node.op = graph::Op::kTopValues;
  absl::StatusOr<graph::Value> value = graph::TryApply(std::move(node), values);
  if (!value.ok()) Refuse(absl::StripSuffix(value.status().message(), "."));
  if (gives_indices) {
    graph::Node indices = value->node();
    indices.op = graph::Op::kTopIndices;
    value = graph.Add(std::move(indices));
  }
  depths_.resize(graph.size());
  int& depth = depths_.back();
  for (const graph::Value input : values) depth = std::max(depth, depths_[input.id()] + 1);
  if (depth > kMaxDepth || graph.size() > kMaxNodes)
    TooLarge("the graph has over ", kMaxNodes, " steps, or over ", kMaxDepth, " in a row");
  const Shape shape = graph::ShapeForBatch(value->dims(), 1);
  CheckShape(shape);
  return ElementCount(shape) == 0 ? Zeros(type, shape) : Symbol{type, shape, {}, this, value->id()};
}

void CheckShape(const Shape& shape) {
  if (shape.size() > kMaxRank) TooLarge("a tensor has over ", kMaxRank, " axes");
  double count = 1;
  for (const int64_t side : shape) {
    Require(side >= 0, "the shape ", ShapeText(shape), " has a negative side");
    count *= static_cast<double>(std::max<int64_t>(side, 1));
  }
  if (count > kMaxElements) TooLarge("a tensor of ", ShapeText(shape), " has over 2^30 elements");
}

void CheckExact(const float* values, int64_t count) {
  int large = 0;
  for (const float value : std::span(values, count))
    large |= std::abs(value) >= float{kMaxExactInteger};
  if (large) Unsupported("an integer that depends on the input passes 2^24");
}

Symbol Zeros(DType type, Shape shape) {
  CheckShape(shape);
  if (ElementCount(shape) > kMaxKnownElements)
    TooLarge("a constant of ", ShapeText(shape), " has over 2^28 elements");
  return {type, shape, Tensor::Zeros(StorageOf(type), shape)};
}

Symbol Table(DType type, Shape shape, absl::FunctionRef<double(int64_t)> element) {
  Symbol table = Zeros(type, std::move(shape));
  const Elements to = table.elements();
  for (int64_t i = 0, count = table.size(); i < count; ++i) to.Set(i, element(i));
  return table;
}

Symbol Scalar(double value, DType type) {
  return Table(type, {}, [&](int64_t) { return value; });
}

Symbol IntegerList(const Shape& values) {
  return Table(DType::kInt64, {std::ssize(values)},
               [&](int64_t i) { return static_cast<double>(values[i]); });
}

Symbol FromTensor(const Tensor& tensor) {
  const DType type = tensor.dtype();
  if (StorageOf(type) == DType::kFloat32) return {type, tensor.shape(), tensor.ToFloat32()};
  Symbol symbol;
  WithPlainType(type, [&]<class T>(T) {
    const auto* from = reinterpret_cast<const T*>(tensor.bytes().data());
    symbol = Table(type, tensor.shape(), [&](int64_t i) { return static_cast<double>(from[i]); });
  });
  return symbol;
}

Tensor ToTensor(const Symbol& symbol) {
  const Elements from = symbol.elements();
  if (StorageOf(symbol.type) == DType::kFloat32 && symbol.type != DType::kFloat32)
    return symbol.data.Reshaped(symbol.shape).Narrowed(symbol.type);
  const Tensor tensor = Tensor::Uninitialized(symbol.type, symbol.shape);
  const auto fill = [&]<class T>(T) {
    auto* to = reinterpret_cast<T*>(tensor.bytes().data());
    for (int64_t i = 0, count = symbol.size(); i < count; ++i) to[i] = Saturated<T>(from[i]);
  };
  if (symbol.type == DType::kFloat32) {
    fill(float{});
  } else {
    WithPlainType(symbol.type, fill);
  }
  return tensor;
}

Symbol Apply(graph::Op op, const Symbols& inputs, decltype(graph::Node::options) options,
             const Shape& dims) {
  CheckShape(dims);
  const DType type = op == graph::Op::kTopIndices ? DType::kInt64 : inputs[0].type;
  graph::Node node = {op, {}, DimsOf(dims), std::move(options)};
  if (Builder* builder = BuilderOf(inputs)) return builder->Add(std::move(node), inputs, type);
  Builder scratch;
  const Symbol& first = inputs[0];
  Symbols operands = inputs;
  operands[0] = scratch.Add({graph::Op::kReshape, {}, DimsOf(first.shape)},
                            Symbols{scratch.Input("", first.type, {first.size()})}, first.type);
  if (first.size() == 0) operands[0] = scratch.Input("", first.type, first.shape);
  const Symbol result = scratch.Add(std::move(node), operands, type);
  if (result.known()) return result;
  Require(first.size() > 0, "an operand has no elements");
  return Evaluated(scratch, first, result);
}

Symbol Custom(std::string_view kind, const Symbols& inputs, DType type, const Shape& shape,
              CustomRun run) {
  CheckShape(shape);
  const int64_t count = ElementCount(shape);
  if (count == 0) return Zeros(type, shape);
  Builder* builder = BuilderOf(inputs);
  if (!builder) {
    std::vector<Elements> in;
    for (const Symbol& input : inputs) in.push_back(input.elements());
    Symbol result = Zeros(type, shape);
    ThreadPool this_thread(1);
    run(in, result.elements(), this_thread);
    return result;
  }
  // Known operands stay out of the graph, where integers would lose bits.
  Symbols computed;
  std::vector<std::optional<Tensor>> known;
  for (const Symbol& input : inputs) {
    known.push_back(input.known() ? std::optional(input.data) : std::nullopt);
    if (!input.known()) computed.push_back(input);
  }
  const auto step = [=, run = std::move(run)](std::span<float* const> operands, float* output,
                                              ThreadPool& pool) {
    absl::InlinedVector<Elements, 4> in;
    for (auto next = operands.begin(); const std::optional<Tensor>& tensor : known)
      in.push_back(tensor ? Elements(*tensor) : Elements(*next++));
    run({in.data(), in.size()}, Elements(output), pool);
    if (!IsFloat(type) && ElementSize(type) > 2) CheckExact(output, count);
  };
  return builder->Add({graph::Op::kCustom, {}, DimsOf(shape), graph::CustomOptions{kind, step}},
                      computed, type);
}

}  // namespace libreyolo::importer
