#include "export/onnx/writer.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numbers>
#include <numeric>

#include "export/onnx/builder.h"
#include "export/onnx/free_sides.h"
#include "export/onnx/nms.h"
#include "libreyolo/base/status.h"
#include "libreyolo/graph/evaluate.h"
#include "libreyolo/graph/op_table.h"
#include "quant/arithmetic.h"
#include "quant/packing.h"

namespace libreyolo::exporting {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;

constexpr std::pair<Op, const char*> kSameInOnnx[] = {
    {Op::kMatMul, "MatMul"},   {Op::kSoftmax, "Softmax"}, {Op::kGridSample, "GridSample"},
    {Op::kExp, "Exp"},         {Op::kLog, "Log"},         {Op::kSqrt, "Sqrt"},
    {Op::kSin, "Sin"},         {Op::kAbs, "Abs"},         {Op::kRelu, "Relu"},
    {Op::kSigmoid, "Sigmoid"}, {Op::kAdd, "Add"},         {Op::kSubtract, "Sub"},
    {Op::kMultiply, "Mul"},    {Op::kDivide, "Div"},      {Op::kMinimum, "Min"},
    {Op::kMaximum, "Max"},     {Op::kPRelu, "PRelu"}};

Tensor Transposed(const Tensor& matrix) {
  const int64_t rows = matrix.shape()[0], columns = matrix.shape()[1],
                size = ElementSize(matrix.dtype());
  const Tensor result = Tensor::Uninitialized(matrix.dtype(), {columns, rows});
  const std::byte* from = matrix.bytes().data();
  std::byte* to = result.bytes().data();
  for (int64_t i = 0; i < rows * columns; ++i)
    std::copy_n(from + (i % rows * columns + i / rows) * size, size, to + i * size);
  return result;
}

class Translator {
 public:
  Translator(const graph::Graph& graph, const StateDict& parameters, const OnnxOptions& options,
             OnnxBuilder& onnx)
      : graph_(graph),
        resized_(options.resized ? *options.resized : graph),
        parameters_(parameters),
        batch_(options.batch),
        onnx_(onnx),
        half_(graph.size()) {
    ABSL_CHECK(resized_.size() == graph.size()) << "The network's nodes depend on its input size.";
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      if (node.constant) continue;
      if (!node.name.empty()) onnx_.SetScope(node.name);
      // In fp16, convolutions and linear layers are half, and so is what can follow them.
      const bool follows =
          graph::DefinitionOf(node.op).precision == graph::Precision::kFollowsInput &&
          std::ranges::all_of(node.inputs, [&](NodeId input) { return half_[input]; });
      half_[id] = options.half && (node.op == Op::kConv || node.op == Op::kLinear || follows);
      const std::optional<Name> free = TranslateFree(id, half_[id]);
      names_[{id, half_[id]}] = free ? *free : Translate(node, half_[id]);
    }
  }

  Shape ShapeOf(const Node& node) const {
    Shape shape;
    for (const graph::Dim dim : node.dims)
      shape.push_back(dim.batched() && batch_ == 0 ? -1 : dim.ForBatch(batch_));
    return shape;
  }

  ShapePair ShapesOf(NodeId id) const { return {ShapeOf(graph_[id]), ShapeOf(resized_[id])}; }

  Name NameOf(NodeId id, bool half) {
    Name& name = names_[{id, half}];
    if (!name.empty()) return name;
    if (graph_[id].constant) return name = Constant(Evaluate(graph_, id, parameters_), half);
    return name = onnx_.Cast(names_.at({id, !half}), half ? DType::kFloat16 : DType::kFloat32);
  }

 private:
  Name Constant(const Tensor& tensor, bool half) {
    return onnx_.Constant(half ? tensor.Narrowed(DType::kFloat16) : tensor);
  }

  // `node`'s shape as a tensor, which a free batch makes the graph compute.
  Name ShapeTensor(const Node& node) {
    if (batch_ > 0) return onnx_.Ints(ShapeOf(node));
    const Name batch = onnx_.Slice(onnx_.Node("Shape", {graph_.inputs()[0].name}), 0, 0, 1);
    std::vector<Name> sides;
    for (const graph::Dim dim : node.dims) {
      sides.push_back(onnx_.Ints({dim.ForBatch(1)}));
      if (dim.batched()) sides.back() = onnx_.Node("Mul", {batch, sides.back()});
    }
    return onnx_.Concat(sides, 0);
  }

  // Transposed for a linear layer. Those behind a rounded input are int8, with a scale for each
  // channel.
  Name Weights(const Node& layer, bool half) {
    const Tensor weights = Evaluate(graph_, layer.inputs[1], parameters_);
    const bool linear = layer.op == Op::kLinear;
    if (graph_[layer.inputs[0]].op != Op::kFakeQuant)
      return Constant(linear ? Transposed(weights) : weights, half);
    const quant::PackedWeight packed = quant::PackedWeight::Of(weights, {});
    const Shape channels = {weights.shape()[0]};
    return onnx_.Node("DequantizeLinear",
                      {onnx_.Constant(linear ? Transposed(packed.codes) : packed.codes),
                       onnx_.Constant(packed.scales.Reshaped(channels)),
                       onnx_.Constant(Tensor::Zeros(DType::kInt8, channels))},
                      {{"axis", linear ? 1 : 0}});
  }

  // In unsigned bytes, which x86 runtimes multiply fastest.
  Name Rounded(const quant::Quantizer& quantizer, const Name& x) {
    const Tensor zero = Tensor::Zeros(DType::kUInt8, {});
    zero.bytes()[0] = static_cast<std::byte>(static_cast<int>(quantizer.zero_point) + 128);
    const Name scale = onnx_.Floats({quantizer.scale}), zero_point = onnx_.Constant(zero);
    return onnx_.Node("DequantizeLinear",
                      {onnx_.Node("QuantizeLinear", {x, scale, zero_point}), scale, zero_point});
  }

  // Gives the levels. The linear layers that read them apply each token's scale to their sums, so
  // that a runtime can still multiply bytes.
  Name RoundedByToken(NodeId source, const Name& x) {
    const Name largest = onnx_.Reduce("ReduceMax", onnx_.Node("Abs", {x}));
    const Name& scale = token_scales_[source] = onnx_.Node(
        "Max",
        {onnx_.Node("Div", {largest, onnx_.Floats({127})}), onnx_.Floats({quant::kLeastScale})});
    return Rounded({.scale = 1}, onnx_.Node("Div", {x, scale}));
  }

  Name Linear(const Node& node, bool half) {
    const Name weights = Weights(node, half);
    Name product = onnx_.Node("MatMul", {NameOf(node.inputs[0], half), weights});
    if (const Node& input = graph_[node.inputs[0]];
        input.op == Op::kFakeQuant && token_scales_.contains(input.inputs[0]))
      product = onnx_.Node("Mul", {product, token_scales_.at(input.inputs[0])});
    return node.inputs.size() > 2 ? onnx_.Node("Add", {product, NameOf(node.inputs[2], half)})
                                  : product;
  }

  Name Pool(const Node& node, const Name& x, bool half) {
    const auto [window, stride, padding, zeros] = node.get<graph::PoolOptions>();
    std::vector<Attribute> attributes = {
        {"kernel_shape", Shape(2, window)},
        {"strides", Shape(2, stride)},
        {"pads", Shape{padding, padding, padding + zeros, padding + zeros}}};
    if (node.op == Op::kAveragePool) attributes.push_back({"count_include_pad", 1});
    const Name pooled =
        onnx_.Node(node.op == Op::kMaxPool ? "MaxPool" : "AveragePool", {x}, attributes);
    if (node.op == Op::kAveragePool || zeros == 0) return pooled;
    // ONNX Runtime would merge a Pad into the pool and so lose its zeros. They are a floor instead.
    const Shape from = ShapeOf(graph_[node.inputs[0]]), to = ShapeOf(node);
    const Tensor floor = Tensor::Zeros(DType::kFloat32, {1, 1, to[2], to[3]});
    for (int64_t i = 0; i < floor.size(); ++i) {
      if (i / to[3] * stride + window <= from[2] && i % to[3] * stride + window <= from[3])
        floor.floats()[i] = std::numeric_limits<float>::lowest();
    }
    return onnx_.Node("Max", {pooled, Constant(floor, half)});
  }

  Name BinExpectation(const Shape& shape, int64_t bins, const Name& x) {
    std::vector<float> steps(bins);
    std::iota(steps.begin(), steps.end(), 0.0f);
    const Name runs = onnx_.Transpose(
        onnx_.Reshape(x, {shape[0], shape[1], bins, shape[2] * shape[3]}), {0, 2, 1, 3});
    const Name shares = onnx_.Node("Softmax", {runs}, {{"axis", 1}});
    return onnx_.Reshape(onnx_.Node("Conv", {shares, onnx_.Floats(steps, {1, bins, 1, 1})},
                                    {{"kernel_shape", Shape{1, 1}}}),
                         shape);
  }

  // Handles a node whose shape follows a free side, if Translate would write that shape down.
  std::optional<Name> TranslateFree(NodeId id, bool half) {
    const Node& node = graph_[id];
    const ShapePair shape = ShapesOf(id);
    if (!shape.varies()) return std::nullopt;
    if (node.op == Op::kInput) {
      onnx_.AddInput(node.name, shape.Declared());
      return node.name;
    }
    const NodeId x = node.inputs[0];
    if (node.op == Op::kReshape) return FreeReshape(onnx_, NameOf(x, half), ShapesOf(x), shape);
    if (node.op == Op::kSlice) {
      const auto [axis, begin] = node.get<graph::AxisOptions>();
      if (shape.usual[axis] == shape.resized[axis]) return std::nullopt;
      const int64_t after = ShapeOf(graph_[x])[axis] - begin - shape.usual[axis];
      return onnx_.Slice(NameOf(x, half), axis, begin, after > 0 ? -after : INT64_MAX);
    }
    if (node.op == Op::kMaxPool) {
      const auto [window, stride, padding, zeros] = node.get<graph::PoolOptions>();
      if (zeros == 0) return std::nullopt;
      const Name zero = Constant(Tensor::Zeros(DType::kFloat32, {}), half);
      return onnx_.Node("MaxPool", {AppendZeros(onnx_, NameOf(x, half), zeros, zero)},
                        {{"kernel_shape", Shape(2, window)},
                         {"strides", Shape(2, stride)},
                         {"pads", Shape(4, padding)}});
    }
    return std::nullopt;
  }

  Name Translate(const Node& node, bool half) {
    const Shape shape = ShapeOf(node);
    if (node.op == Op::kInput) {
      onnx_.AddInput(node.name, shape);
      return node.name;
    }
    if (node.op == Op::kLinear) return Linear(node, half);
    std::vector<Name> in;
    for (const NodeId input : node.inputs)
      in.push_back(node.op == Op::kConv && in.size() == 1 ? Weights(node, half)
                                                          : NameOf(input, half));
    const Name& x = in[0];
    const Shape from = ShapeOf(graph_[node.inputs[0]]);
    switch (node.op) {
      case Op::kConv: {
        const auto& options = node.get<graph::ConvOptions>();
        const Shape before = options.paddings();
        const int zeros = options.trailing_zeros;
        const Shape filter = ShapeOf(graph_[node.inputs[1]]);
        return onnx_.Node(
            "Conv", in,
            {{"kernel_shape", Shape{filter[2], filter[3]}},
             {"strides", options.strides()},
             {"pads", Shape{before[0], before[1], before[0] + zeros, before[1] + zeros}},
             {"dilations", Shape(2, options.dilation)},
             {"group", options.groups}});
      }
      case Op::kMaxPool:
      case Op::kAveragePool:
        return Pool(node, x, half);
      case Op::kUpsample: {
        const auto factor = static_cast<float>(shape[2]) / static_cast<float>(from[2]);
        return onnx_.Node("Resize", {x, "", onnx_.Floats({1, 1, factor, factor}, {4})},
                          {{"mode", "nearest"},
                           {"coordinate_transformation_mode", "asymmetric"},
                           {"nearest_mode", "floor"}});
      }
      case Op::kResize: {
        const Name sizes = onnx_.Concat(
            {onnx_.Slice(onnx_.Node("Shape", {x}), 0, 0, 2), onnx_.Ints({shape[2], shape[3]})}, 0);
        const bool corners = node.get<graph::ResizeOptions>().align_corners;
        return onnx_.Node(
            "Resize", {x, "", "", sizes},
            {{"mode", "linear"},
             {"coordinate_transformation_mode", corners ? "align_corners" : "half_pixel"}});
      }
      case Op::kMean:
        if (shape[2] == 1 && shape[3] == 1) return onnx_.Node("GlobalAveragePool", {x});
        return onnx_.Node("AveragePool", {x},
                          {{"kernel_shape", Shape{from[2] / shape[2], from[3] / shape[3]}}});
      case Op::kHardSwish:
        return onnx_.Node("Mul", {x, onnx_.Node("HardSigmoid", {x}, {{"alpha", 1.0f / 6}})});
      case Op::kBinExpectation:
        return BinExpectation(shape, from[1] / shape[1], x);
      case Op::kLayerNorm:
        return onnx_.Node("LayerNormalization", in,
                          {{"axis", -1}, {"epsilon", node.get<graph::NormOptions>().eps}});
      case Op::kRmsNorm: {
        const Name mean = onnx_.Reduce("ReduceMean", onnx_.Node("Pow", {x, onnx_.Floats({2})}));
        const Name root = onnx_.Node(
            "Sqrt",
            {onnx_.Node("Add", {mean, onnx_.Floats({node.get<graph::NormOptions>().eps})})});
        return onnx_.Node("Mul", {onnx_.Node("Div", {x, root}), in[1]});
      }
      case Op::kFakeQuant: {
        const quant::Quantizer& quantizer = node.get<graph::FakeQuantOptions>().quantizer;
        return quantizer.scale == 0 ? RoundedByToken(node.inputs[0], x) : Rounded(quantizer, x);
      }
      case Op::kRowMax:
        return onnx_.Reduce("ReduceMax", x);
      case Op::kRowSum:
        return onnx_.Reduce("ReduceSum", x);
      case Op::kTopValues:
      case Op::kTopIndices:
        return onnx_.Nodes("TopK", {x, onnx_.Ints({shape.back()})},
                           {{"axis", std::ssize(shape) - 1}}, 2)[node.op == Op::kTopIndices];
      case Op::kGather: {
        if (graph_[node.inputs[1]].constant)
          return onnx_.Node("Gather", {x, onnx_.Reshape(in[1], {shape[1]})}, {{"axis", 1}});
        if (from[0] == 1)
          return onnx_.Node("Gather", {onnx_.Reshape(x, {from[1], from[2]}), in[1]});
        const Name indices = onnx_.Node("Expand", {onnx_.Reshape(in[1], {shape[0], shape[1], 1}),
                                                   onnx_.Ints({1, 1, shape[2]})});
        return onnx_.Node("GatherElements", {x, indices}, {{"axis", 1}});
      }
      case Op::kSilu:
        return onnx_.Node("Mul", {x, onnx_.Node("Sigmoid", {x})});
      case Op::kGelu: {  // In the form that runtimes recognise.
        const Name erf = onnx_.Node(
            "Erf", {onnx_.Node("Div", {x, onnx_.Floats({std::numbers::sqrt2_v<float>})})});
        return onnx_.Node("Mul",
                          {onnx_.Node("Mul", {x, onnx_.Node("Add", {erf, onnx_.Floats({1})})}),
                           onnx_.Floats({0.5f})});
      }
      case Op::kReshape:
        return onnx_.Reshape(x, shape);
      case Op::kPermute:
        return onnx_.Transpose(
            x, Shape(node.get<graph::Axes>().begin(), node.get<graph::Axes>().end()));
      case Op::kSlice: {
        const auto [axis, begin] = node.get<graph::AxisOptions>();
        return onnx_.Slice(x, axis, begin, begin + shape[axis]);
      }
      case Op::kConcat:
        return onnx_.Concat(in, node.get<graph::AxisOptions>().axis);
      case Op::kExpand:
        return onnx_.Node("Expand", {x, ShapeTensor(node)});
      default: {
        const auto* same =
            std::ranges::find(kSameInOnnx, node.op, &std::pair<Op, const char*>::first);
        ABSL_CHECK(same != std::end(kSameInOnnx)) << node.name << " was not decomposed.";
        return onnx_.Node(same->second, in);
      }
    }
  }

  const graph::Graph& graph_;
  const graph::Graph& resized_;
  const StateDict& parameters_;
  int batch_;
  OnnxBuilder& onnx_;
  std::vector<bool> half_;
  std::map<std::pair<NodeId, bool>, Name> names_;  // By node, and whether in fp16.
  std::map<NodeId, Name> token_scales_;            // By the node whose tokens are rounded.
};

}  // namespace

int LeastOpset(const graph::Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::kLayerNorm || graph[id].op == Op::kGridSample) return 17;
  }
  return 13;
}

absl::Status WriteOnnx(const graph::Graph& graph, const StateDict& parameters,
                       const OnnxOptions& options, const std::filesystem::path& path) {
  OnnxBuilder onnx(options.opset);
  Translator translator(graph, parameters, options, onnx);
  for (const auto& [name, id] : graph.outputs()) {
    const Name value = translator.NameOf(id, false);
    const Shape shape = translator.ShapesOf(id).Declared();
    if (options.nms) {
      const Shape input = translator.ShapeOf(graph[graph.inputs()[0].node]);
      const ImageSize canvas = {static_cast<int>(input[2]), static_cast<int>(input[3])};
      onnx.AddOutput(name, AddNms(onnx, value, shape, canvas, *options.nms),
                     {1, options.nms->limits.max_det, 6});
    }
    onnx.AddOutput(options.nms ? "raw" : name, value, shape);
  }
  for (const auto& [key, value] : options.metadata) onnx.AddMetadata(key, value);
  if (onnx.bytes() > options.most_bytes)
    LY_RETURN_IF_ERROR(onnx.MoveWeightsTo(options.weights_file));
  return onnx.Write(path);
}

}  // namespace libreyolo::exporting
