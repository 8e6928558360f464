#include "libreyolo/graph/op_table.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/graph/decompose.h"

namespace libreyolo::graph {
namespace {

using Inputs = std::span<const Value>;
using Inferred = absl::StatusOr<TensorType>;

#define LY_REQUIRE(condition, message) \
  if (!(condition)) return absl::InvalidArgumentError(message)

// Whether there are `rank` axes, and only the first may depend on the batch.
bool HasRank(const Dims& dims, size_t rank) {
  return dims.size() == rank &&
         std::none_of(dims.begin() + 1, dims.end(), std::mem_fn(&Dim::batched));
}
bool HasRank(Value x, size_t rank) { return HasRank(x.dims(), rank); }
bool HasRows(Value x) { return !x.dims().empty() && !x.dims().back().batched(); }
bool IsWeights(Value x, size_t rank) { return HasRank(x, rank) && !x.batch().batched(); }

bool AllVectorsOf(Inputs inputs, int length) {
  return std::ranges::all_of(inputs, [&](Value x) { return x.dims() == Dims{length}; });
}

TensorType Like(Value x, Dims dims) { return {std::move(dims), x.node().dtype}; }

Dims WithLast(Dims dims, Dim last) {
  dims.back() = last;
  return dims;
}

Inferred SameAsInput(const Node&, Inputs in) { return Like(in[0], in[0].dims()); }

Inferred Broadcast(const Node&, Inputs in) {
  const bool first_is_longer = in[0].dims().size() >= in[1].dims().size();
  Dims dims = in[first_is_longer ? 0 : 1].dims();
  const Dims& shorter = in[first_is_longer ? 1 : 0].dims();
  auto dim = dims.end() - std::ssize(shorter);
  for (const Dim other : shorter) {
    if (*dim == 1) *dim = other;
    LY_REQUIRE(other == *dim || other == 1, "the shapes do not broadcast");
    ++dim;
  }
  return Like(in[0], std::move(dims));
}

// The feature map that results from sliding a window over `x`. Each shape is for rows and columns.
Inferred SlideWindow(Value x, int channels, const Shape& window, const Shape& strides,
                     const Shape& paddings, int trailing_zeros) {
  Dims dims = {x.batch(), channels};
  for (const int axis : {0, 1}) {
    const int64_t room = x.dim(2 + axis) + 2 * paddings[axis] + trailing_zeros - window[axis];
    LY_REQUIRE(strides[axis] > 0, "the stride must be positive");
    LY_REQUIRE(room >= 0, "the window is larger than the padded input");
    dims.push_back(room / strides[axis] + 1);
  }
  return Like(x, std::move(dims));
}

Inferred InferConv(const Node& node, Inputs in) {
  const auto& options = node.get<ConvOptions>();
  const Value x = in[0], weights = in[1];
  LY_REQUIRE(HasRank(x, 4) && IsWeights(weights, 4), "the input and weights need four axes");
  LY_REQUIRE(options.groups > 0 && x.channels() == weights.dim(1) * options.groups &&
                 weights.dim(0) % options.groups == 0,
             "the channels do not match the weights and groups");
  LY_REQUIRE(AllVectorsOf(in.subspan(2), weights.dim(0)), "each output needs one bias");
  const auto reach = [&](int axis) { return (weights.dim(axis) - 1) * options.dilation + 1; };
  return SlideWindow(x, weights.dim(0), {reach(2), reach(3)}, options.strides(), options.paddings(),
                     options.trailing_zeros);
}

Inferred InferPool(const Node& node, Inputs in) {
  const auto& options = node.get<PoolOptions>();
  LY_REQUIRE(HasRank(in[0], 4), "the input needs four axes");
  LY_REQUIRE(2 * options.padding <= options.window, "the padding exceeds half the window");
  return SlideWindow(in[0], in[0].channels(), Shape(2, options.window), Shape(2, options.stride),
                     Shape(2, options.padding), options.trailing_zeros);
}

Inferred InferLinear(const Node&, Inputs in) {
  const Value x = in[0], weights = in[1];
  LY_REQUIRE(
      x.dims().size() == 3 && HasRows(x) && IsWeights(weights, 2) && x.features() == weights.dim(1),
      "the input must be [batch, tokens, in], and the weights [out, in]");
  LY_REQUIRE(AllVectorsOf(in.subspan(2), weights.dim(0)), "each output needs one bias");
  return Like(x, WithLast(x.dims(), weights.dim(0)));
}

Inferred InferMatMul(const Node&, Inputs in) {
  const Value a = in[0], b = in[1];
  LY_REQUIRE(
      HasRank(a, 4) && HasRank(b, 4) && b.dims() == (Dims{a.batch(), a.dim(1), a.dim(3), b.dim(3)}),
      "the inputs must be [batch, heads, rows, inner] and [batch, heads, inner, columns]");
  return Like(a, WithLast(a.dims(), b.features()));
}

Inferred InferBatchNorm(const Node& node, Inputs in) {
  const Dims& dims = in[0].dims();
  LY_REQUIRE(
      dims.size() >= 2 && !dims[1].batched() && AllVectorsOf(in.subspan(1), in[0].channels()),
      "each parameter needs one value for each channel");
  return SameAsInput(node, in);
}

Inferred InferResize(const Node& node, Inputs in) {
  LY_REQUIRE(HasRank(in[0], 4) && HasRank(node.dims, 4) && node.dims[0] == in[0].batch() &&
                 node.dims[1] == in[0].channels(),
             "only the height and width of a feature map can change");
  return Like(in[0], node.dims);
}

Inferred InferMean(const Node& node, Inputs in) {
  Inferred type = InferResize(node, in);
  if (!type.ok()) return type;
  for (const int axis : {2, 3}) {
    LY_REQUIRE(node.dims[axis] == 1 || node.dims[axis] == in[0].dim(axis),
               "each side must become 1 or stay unchanged");
  }
  return type;
}

Inferred InferBinExpectation(const Node& node, Inputs in) {
  const Value x = in[0];
  LY_REQUIRE(HasRank(x, 4) && HasRank(node.dims, 4), "the input needs four axes");
  const int64_t channels = node.dims[1].fixed();
  LY_REQUIRE(channels > 0 && x.channels() % channels == 0, "the bins must divide the channels");
  return Like(x, {x.batch(), channels, x.height(), x.width()});
}

Inferred InferRowwise(const Node& node, Inputs in) {
  LY_REQUIRE(HasRows(in[0]), "the input needs a last axis of fixed length");
  LY_REQUIRE(AllVectorsOf(in.subspan(1), in[0].features()),
             "each parameter needs one value for each feature");
  return SameAsInput(node, in);
}

Inferred InferRowReduction(const Node&, Inputs in) {
  LY_REQUIRE(HasRows(in[0]), "the input needs a last axis of fixed length");
  return Like(in[0], WithLast(in[0].dims(), 1));
}

Inferred InferTopK(const Node& node, Inputs in) {
  LY_REQUIRE(HasRows(in[0]) && !node.dims.empty() && !node.dims.back().batched() &&
                 node.dims.back().fixed() <= in[0].features(),
             "k exceeds the length of the last axis");
  return TensorType{WithLast(in[0].dims(), node.dims.back()),
                    node.op == Op::kTopIndices ? DType::kInt64 : in[0].node().dtype};
}

Inferred InferGather(const Node&, Inputs in) {
  const Value x = in[0], indices = in[1];
  LY_REQUIRE(HasRank(x, 3) && HasRank(indices, 2) && indices.node().dtype == DType::kInt64,
             "it takes [batch, tokens, features] and int64 [batch, count]");
  const Dim batch = x.batch() == 1 ? indices.batch() : x.batch();
  LY_REQUIRE(indices.batch() == 1 || indices.batch() == batch, "the batches differ");
  return TensorType{{batch, indices.dim(1), x.dim(2)}};
}

Inferred InferAttention(const Node& node, Inputs in) {
  const Value query = in[0], key = in[1];
  LY_REQUIRE(HasRank(query, 4) && HasRank(key, 4) && key.dims() == in[2].dims() &&
                 query.dims() == (Dims{key.batch(), query.dim(1), key.dim(2), key.dim(3)}),
             "queries, keys and values must be [batch, tokens, heads, depth]");
  for (const Value term : in.subspan(3)) {
    LY_REQUIRE(HasRank(term, 4) && term.dim(2) == query.dim(1) && term.dim(3) == key.dim(1),
               "a bias or mask must be [period, heads, queries, keys]");
    const bool repeats =
        IsWeights(term, 4) && term.dim(0) > 0 && query.batch().ForBatch(1) % term.dim(0) == 0;
    LY_REQUIRE(term.batch() == query.batch() || repeats, "the period must divide the batch");
  }
  return SameAsInput(node, in);
}

Inferred InferDeform(const Node& node, Inputs in) {
  const Value value = in[0], locations = in[1], weights = in[2];
  LY_REQUIRE(HasRank(value, 4) && HasRank(weights, 4), "the values and weights need four axes");
  int tokens = 0, points = 0;
  for (const SampledLevel& level : node.get<SampledLevels>()) {
    tokens += level.height * level.width;
    points += level.points;
  }
  const Dims samples = {value.batch(), weights.dim(1), value.dim(2), points, 2};
  LY_REQUIRE(tokens == value.dim(1) && locations.dims() == samples &&
                 weights.dims() == Dims(samples.begin(), samples.end() - 1),
             "the inputs do not match the levels");
  return Like(value, WithLast(weights.dims(), value.features()));
}

Inferred InferGridSample(const Node&, Inputs in) {
  const Value x = in[0], grid = in[1];
  LY_REQUIRE(HasRank(x, 4) && HasRank(grid, 4) && grid.batch() == x.batch() && grid.dim(3) == 2,
             "it takes a feature map and a grid of [batch, rows, columns, 2]");
  return Like(x, {x.batch(), x.channels(), grid.dim(1), grid.dim(2)});
}

Inferred InferCustom(const Node& node, Inputs) { return TensorType{node.dims}; }

Inferred InferReshape(const Node& node, Inputs in) {
  const auto count = [](const Dims& dims) {
    return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
  };
  LY_REQUIRE(std::ranges::count_if(node.dims, &Dim::batched) <= 1 &&
                 count(node.dims) == count(in[0].dims()),
             "the number of elements must stay the same");
  return Like(in[0], node.dims);
}

Inferred InferPermute(const Node& node, Inputs in) {
  const Axes& axes = node.get<Axes>();
  Axes identity(in[0].dims().size());
  std::iota(identity.begin(), identity.end(), 0);
  LY_REQUIRE(std::ranges::is_permutation(axes, identity), "each axis must appear once");
  Dims dims;
  for (const int axis : axes) dims.push_back(in[0].dims()[axis]);
  return Like(in[0], std::move(dims));
}

bool HasFixedAxis(const Dims& dims, int axis) {
  return axis >= 0 && axis < std::ssize(dims) && !dims[axis].batched();
}

Inferred InferSlice(const Node& node, Inputs in) {
  const auto [axis, begin] = node.get<AxisOptions>();
  Dims dims = in[0].dims();
  LY_REQUIRE(HasFixedAxis(dims, axis) && HasFixedAxis(node.dims, axis),
             "the axis must exist and have a fixed length");
  const int64_t length = node.dims[axis].fixed();
  LY_REQUIRE(begin >= 0 && length > 0 && begin + length <= dims[axis].fixed(),
             "the range is empty or outside the axis");
  dims[axis] = length;
  return Like(in[0], std::move(dims));
}

Inferred InferConcat(const Node& node, Inputs in) {
  const int axis = node.get<AxisOptions>().axis;
  Dims dims = in[0].dims();
  int64_t length = 0;
  for (const Value part : in) {
    LY_REQUIRE(HasFixedAxis(part.dims(), axis), "the axis must exist and have a fixed length");
    dims[axis] = part.dim(axis);
    LY_REQUIRE(part.dims() == dims, "the parts differ in another axis");
    length += part.dim(axis);
  }
  dims[axis] = length;
  return Like(in[0], std::move(dims));
}

Inferred InferExpand(const Node& node, Inputs in) {
  const auto fits = [](Dim from, Dim to) { return from == 1 || from == to; };
  const Dims& dims = in[0].dims();
  LY_REQUIRE(dims.size() <= node.dims.size() &&
                 std::equal(dims.rbegin(), dims.rend(), node.dims.rbegin(), fits),
             "the shapes do not broadcast");
  return Like(in[0], node.dims);
}

#undef LY_REQUIRE

using enum Precision;

// In the order of the enum.
constexpr OpDef kOperators[] = {
    {Op::kInput, "Input", 0, 0, nullptr},
    {Op::kParameter, "Parameter", 0, 0, nullptr},
    {Op::kConstant, "Constant", 0, 0, nullptr},
    {Op::kPacked, "Packed", 0, 0, nullptr},
    {Op::kConv, "Conv", 2, 3, InferConv},
    {Op::kLinear, "Linear", 2, 3, InferLinear},
    {Op::kMatMul, "MatMul", 2, 2, InferMatMul},
    {Op::kBatchNorm, "BatchNorm", 5, 5, InferBatchNorm},
    {Op::kMaxPool, "MaxPool", 1, 1, InferPool, kFollowsInput},
    {Op::kAveragePool, "AveragePool", 1, 1, InferPool, kFollowsInput},
    {Op::kUpsample, "Upsample", 1, 1, InferResize, kFollowsInput},
    {Op::kResize, "Resize", 1, 1, InferResize},
    {Op::kMean, "Mean", 1, 1, InferMean, kFloat32},
    {Op::kBinExpectation, "BinExpectation", 1, 1, InferBinExpectation, kFloat32},
    {Op::kSoftmax, "Softmax", 1, 1, InferRowwise, kFloat32},
    {Op::kLayerNorm, "LayerNorm", 3, 3, InferRowwise, kFloat32},
    {Op::kRmsNorm, "RmsNorm", 2, 2, InferRowwise, kFloat32},
    {Op::kRowMax, "RowMax", 1, 1, InferRowReduction},
    {Op::kRowSum, "RowSum", 1, 1, InferRowReduction, kFloat32},
    {Op::kTopValues, "TopValues", 1, 1, InferTopK},
    {Op::kTopIndices, "TopIndices", 1, 1, InferTopK},
    {Op::kGather, "Gather", 2, 2, InferGather},
    {Op::kAttention, "Attention", 3, 5, InferAttention, kAny, AttentionAsProducts},
    {Op::kDeform, "Deform", 3, 3, InferDeform, kAny, DeformAsGridSamples},
    {Op::kGridSample, "GridSample", 2, 2, InferGridSample, kFloat32},
    {Op::kCustom, "Custom", 1, std::numeric_limits<int>::max(), InferCustom, kFloat32},
    {Op::kFakeQuant, "FakeQuant", 1, 3, SameAsInput},
    {Op::kDetach, "Detach", 1, 1, SameAsInput},
    {Op::kExp, "Exp", 1, 1, SameAsInput, kFloat32},
    {Op::kLog, "Log", 1, 1, SameAsInput, kFloat32},
    {Op::kSqrt, "Sqrt", 1, 1, SameAsInput, kFloat32},
    {Op::kSin, "Sin", 1, 1, SameAsInput, kFloat32},
    {Op::kAbs, "Abs", 1, 1, SameAsInput},
    {Op::kRelu, "Relu", 1, 1, SameAsInput, kFollowsInput},
    {Op::kSigmoid, "Sigmoid", 1, 1, SameAsInput, kFloat32},
    {Op::kSilu, "Silu", 1, 1, SameAsInput, kFollowsInput},
    {Op::kGelu, "Gelu", 1, 1, SameAsInput},
    {Op::kHardSwish, "HardSwish", 1, 1, SameAsInput},
    {Op::kPRelu, "PRelu", 2, 2, Broadcast},
    {Op::kAdd, "Add", 2, 2, Broadcast, kFollowsInput},
    {Op::kSubtract, "Subtract", 2, 2, Broadcast},
    {Op::kMultiply, "Multiply", 2, 2, Broadcast},
    {Op::kDivide, "Divide", 2, 2, Broadcast, kFloat32},
    {Op::kMinimum, "Minimum", 2, 2, Broadcast},
    {Op::kMaximum, "Maximum", 2, 2, Broadcast},
    {Op::kReshape, "Reshape", 1, 1, InferReshape, kFollowsInput},
    {Op::kPermute, "Permute", 1, 1, InferPermute, kFollowsInput},
    {Op::kSlice, "Slice", 1, 1, InferSlice, kFollowsInput},
    {Op::kConcat, "Concat", 1, std::numeric_limits<int>::max(), InferConcat, kFollowsInput},
    {Op::kExpand, "Expand", 1, 1, InferExpand},
};

constexpr bool EachOperatorHasItsRow() {
  int index = 0;
  for (const OpDef& row : kOperators) {
    if (row.op != static_cast<Op>(index++)) return false;
  }
  return kOperators[index - 1].op == Op::kExpand;
}
static_assert(EachOperatorHasItsRow());

Inferred Infer(const OpDef& definition, const Node& node, Inputs inputs) {
  if (inputs.empty() || std::ssize(inputs) < definition.min_inputs ||
      std::ssize(inputs) > definition.max_inputs) {
    return absl::InvalidArgumentError("the number of inputs is wrong");
  }
  for (const Value input : inputs) {
    ABSL_CHECK(&input.graph() == &inputs[0].graph());
    if (input.node().dtype != inputs[0].node().dtype && node.op != Op::kGather) {
      return absl::InvalidArgumentError("the inputs differ in element type");
    }
  }
  return definition.infer(node, inputs);
}

// Such as " [N, 3, 8, 8] [4, 3, 1, 1]".
std::string DescribeShapes(Inputs inputs) {
  std::string text;
  for (const Value input : inputs) {
    std::string axes;
    for (const Dim dim : input.dims()) {
      if (!axes.empty()) axes += ", ";
      if (dim != Dim::Batch()) absl::StrAppend(&axes, dim.ForBatch(1));
      if (dim.batched()) axes += "N";
    }
    absl::StrAppend(&text, " [", axes, "]");
  }
  return text;
}

}  // namespace

const OpDef& DefinitionOf(Op op) { return kOperators[static_cast<int>(op)]; }

absl::StatusOr<Value> TryApply(Node node, std::span<const Value> inputs) {
  const OpDef& definition = DefinitionOf(node.op);
  Inferred type = Infer(definition, node, inputs);
  if (!type.ok()) {
    const std::string name = node.name.empty() ? "" : absl::StrCat(" '", node.name, "'");
    return absl::InvalidArgumentError(absl::StrCat(
        definition.name, name, " of", DescribeShapes(inputs), ": ", type.status().message(), "."));
  }
  node.dims = std::move(type->dims);
  node.dtype = type->dtype;
  node.inputs.clear();
  for (const Value input : inputs) node.inputs.push_back(input.id());
  return inputs[0].graph().Add(std::move(node));
}

}  // namespace libreyolo::graph
