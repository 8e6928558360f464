#include "libreyolo/graph/evaluate.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/builtin.h"
#include "kernels/quant/execute/execute.h"
#include "kernels/quant/simulate/simulate.h"

namespace libreyolo::graph {
namespace {

using kernels::Function;

void Compute(Function function, const View& a, const View& b, const View& out) {
  static auto* const this_thread = new ThreadPool(1);
  const kernels::ElementwiseArgs args(function, a, b, out);
  kernels::ElementwiseSlot().Resolve(args)->run(args, *this_thread);
}

void Copy(const View& from, const View& to) { Compute(Function::kCopy, from, from, to); }

void EvaluateLinear(const std::vector<Tensor>& inputs, std::span<float> out) {
  const int64_t outputs = inputs[1].shape()[0], depth = inputs[1].shape()[1];
  const float *x = inputs[0].floats().data(), *weights = inputs[1].floats().data();
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    const float* row = x + i / outputs * depth;
    const double bias = inputs.size() > 2 ? inputs[2].floats()[i % outputs] : 0;
    out[i] = static_cast<float>(
        std::inner_product(row, row + depth, weights + i % outputs * depth, bias));
  }
}

void AppendKey(const Graph& graph, NodeId id, std::string& key) {
  const Node& node = graph[id];
  if (node.op == Op::kParameter || node.op == Op::kPacked)
    return absl::StrAppend(&key, node.name, ";");
  absl::StrAppend(&key, static_cast<int>(node.op), "[");
  for (const Dim dim : node.dims) absl::StrAppend(&key, dim.fixed(), ",");
  if (const auto* place = std::get_if<AxisOptions>(&node.options)) {
    absl::StrAppend(&key, "]", place->axis, ":", place->begin);
  } else if (const auto* axes = std::get_if<Axes>(&node.options)) {
    absl::StrAppend(&key, "]", absl::StrJoin(*axes, ","));
  } else if (const auto* tensor = std::get_if<Tensor>(&node.options)) {
    key.append(reinterpret_cast<const char*>(tensor->bytes().data()), tensor->bytes().size());
  }
  key += '(';
  for (const NodeId input : node.inputs) AppendKey(graph, input, key);
  key += ')';
}

}  // namespace

Tensor Evaluate(const Graph& graph, NodeId id, const StateDict& parameters) {
  const Node& node = graph[id];
  ABSL_CHECK(node.constant);
  if (node.op == Op::kConstant) return node.get<Tensor>();
  kernels::RegisterBuiltinKernels();
  if (node.op == Op::kPacked) return kernels::Unpack(*node.get<Packed>());
  if (node.op == Op::kParameter) {
    const Tensor* tensor = parameters.Find(node.name);
    ABSL_CHECK(tensor) << node.name;
    return tensor->ToFloat32();
  }

  std::vector<Tensor> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(Evaluate(graph, input, parameters));
  const Shape shape = ShapeForBatch(node.dims, 1);
  if (node.op == Op::kReshape) return inputs[0].Reshaped(shape);

  Tensor result = Tensor::Uninitialized(DType::kFloat32, shape);
  const View first = View::Of(inputs[0]), out = View::Of(result);
  if (const std::optional<Function> function = ElementwiseFunction(node.op)) {
    Compute(*function, first, View::Of(inputs.back()), out);
  } else if (node.op == Op::kLinear) {
    EvaluateLinear(inputs, result.floats());
  } else if (node.op == Op::kFakeQuant) {
    ThreadPool this_thread(1);
    const quant::Simulation job = {node.get<FakeQuantOptions>().quantizer,
                                   result.size() / shape.back(), shape.back(), first.data(),
                                   out.data()};
    kernels::InputSlot(job.quantizer).Resolve(job)->run(job, this_thread);
  } else if (node.op == Op::kGather) {
    const Tensor indices = inputs[1].ToFloat32();
    float* to = out.data();
    for (const float index : indices.floats())
      to = std::copy_n(first.data() + static_cast<int64_t>(index) * shape[2], shape[2], to);
  } else if (node.op == Op::kRowSum) {
    const int64_t width = inputs[0].shape().back();
    for (const float* row = first.data(); float& sum : result.floats()) {
      sum = static_cast<float>(std::accumulate(row, row + width, 0.0));
      row += width;
    }
  } else if (node.op == Op::kExpand) {
    Copy(first, out);
  } else if (node.op == Op::kPermute) {
    Copy({first.base, first.layout.Permuted(node.get<Axes>())}, out);
  } else if (node.op == Op::kSlice) {
    const auto [axis, begin] = node.get<AxisOptions>();
    Copy({first.base, first.layout.Sliced(axis, begin, begin + shape[axis])}, out);
  } else {
    ABSL_CHECK(node.op == Op::kConcat) << "Cannot fold " << node.name;
    auto [axis, end] = node.get<AxisOptions>();
    for (const Tensor& part : inputs) {
      end += part.shape()[axis];
      Copy(View::Of(part), {out.base, out.layout.Sliced(axis, end - part.shape()[axis], end)});
    }
  }
  return result;
}

std::string ConstantKey(const Graph& graph, NodeId id) {
  std::string key;
  AppendKey(graph, id, key);
  return key;
}

std::optional<Function> ElementwiseFunction(Op op) {
  static constexpr std::pair<Op, Function> kFunctions[] = {
      {Op::kExp, Function::kExp},           {Op::kSqrt, Function::kSqrt},
      {Op::kRelu, Function::kRelu},         {Op::kSigmoid, Function::kSigmoid},
      {Op::kSilu, Function::kSilu},         {Op::kAdd, Function::kAdd},
      {Op::kSubtract, Function::kSubtract}, {Op::kMultiply, Function::kMultiply},
      {Op::kDivide, Function::kDivide},     {Op::kGelu, Function::kGelu},
      {Op::kLog, Function::kLog},           {Op::kSin, Function::kSin},
      {Op::kAbs, Function::kAbs},           {Op::kMinimum, Function::kMinimum},
      {Op::kMaximum, Function::kMaximum},   {Op::kHardSwish, Function::kHardSwish},
      {Op::kPRelu, Function::kPRelu},
  };
  for (const auto& [candidate, function] : kFunctions) {
    if (candidate == op) return function;
  }
  return std::nullopt;
}

}  // namespace libreyolo::graph
