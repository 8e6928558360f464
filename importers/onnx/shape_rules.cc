// The operators that make constants, or move elements to places that are known beforehand.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "importers/onnx/arithmetic.h"
#include "importers/onnx/movement.h"
#include "importers/onnx/rules.h"

namespace libreyolo::importer {
namespace {

Lowered Constant(const Call& call) {
  if (call.Has("value_int")) return Reshape(IntegerList({call.Integer("value_int")}), {});
  if (call.Has("value_ints")) return IntegerList(call.Integers("value_ints"));
  if (call.Has("value_float")) return Scalar(call.Number("value_float", 0));
  if (call.Has("value_floats")) {
    const std::vector<double> values = call.Numbers("value_floats");
    return Table(DType::kFloat32, {std::ssize(values)}, [&](int64_t i) { return values[i]; });
  }
  if (!call.Has("value")) Unsupported("only dense numbers are supported");
  return call.TensorAttribute("value");
}

Lowered ConstantOfShape(const Call& call) {
  return Expand(call.Has("value") ? Reshape(call.TensorAttribute("value"), {}) : Scalar(0),
                call[0].Integers());
}

Lowered Range(const Call& call) {
  const double start = call[0].Number(), step = call[2].Number();
  const double count = std::max(std::ceil((call[1].Number() - start) / step), 0.0);
  Require(count <= kMaxElements, "the range has no end, or is too long");
  return Table(call[0].type, {static_cast<int64_t>(count)},
               [&](int64_t i) { return start + static_cast<double>(i) * step; });
}

// A place between elements, which counts from the end if it is negative.
int64_t Place(int64_t index, int64_t length, int64_t low, int64_t high) {
  return std::max(low, std::min(index < 0 ? index + length : index, high));
}

Lowered ShapeOf(const Call& call) {
  const Shape& shape = call[0].shape;
  const int64_t rank = call[0].rank(), start = Place(call.Integer("start", 0), rank, 0, rank);
  const int64_t end = Place(call.Integer("end", rank), rank, start, rank);
  return IntegerList(Shape(shape.begin() + start, shape.begin() + end));
}

Lowered ReshapeRule(const Call& call) {
  const Symbol& x = call[0];
  Shape shape = call[1].Integers();
  for (int i = 0; i < std::ssize(shape) && call.Integer("allowzero", 0) == 0; ++i) {
    if (shape[i] == 0) shape[i] = x.shape[x.Axis(i)];
  }
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    CheckShape(shape);
    *free = x.size() / std::max<int64_t>(ElementCount(shape), 1);
  }
  return Reshape(x, shape);
}

Lowered Flatten(const Call& call) {
  const Symbol& x = call[0];
  const int64_t stated = call.Integer("axis", 1);
  const int axis = stated == x.rank() ? x.rank() : x.Axis(stated);
  return Reshape(x, {x.Count(0, axis), x.Count(axis, x.rank())});
}

Lowered Squeeze(const Call& call) {
  const Symbol& x = call[0];
  Shape shape = x.shape;
  const Shape axes = call.List("axes", 1).value_or(Shape());
  for (const int64_t axis : axes) {
    Require(x.shape[x.Axis(axis)] == 1, "axis ", axis, " of ", ShapeText(x.shape),
            " is not 1 long");
    shape[x.Axis(axis)] = -1;
  }
  std::erase(shape, axes.empty() ? 1 : -1);
  return Reshape(x, shape);
}

Lowered Unsqueeze(const Call& call) {
  const Shape axes = call.List("axes", 1).value_or(Shape());
  Symbol result = {.shape = Shape(call[0].rank() + axes.size(), -1)};
  for (const int64_t axis : axes) result.shape[result.Axis(axis)] = 1;
  Require(std::ranges::count(result.shape, -1) == call[0].rank(), "an axis is given twice");
  for (auto next = call[0].shape.begin(); int64_t& side : result.shape) {
    if (side < 0) side = *next++;
  }
  return Reshape(call[0], result.shape);
}

Lowered Transpose(const Call& call) {
  Shape reversed(call[0].rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  graph::Axes axes;
  for (const int64_t axis : call.Integers("perm", reversed)) axes.push_back(call[0].Axis(axis));
  return Permute(call[0], axes);
}

Lowered ConcatRule(const Call& call) {
  Symbols parts;
  for (int i = 0; i < call.count(); ++i) {
    Require(call[i].type == call[0].type, "its inputs differ in type");
    parts.push_back(call[i]);
  }
  return Concat(parts, call[0].Axis(call.Integer("axis")));
}

Lowered Split(const Call& call) {
  const Symbol& x = call[0];
  const int axis = x.Axis(call.Integer("axis", 0));
  const int64_t length = x.shape[axis], count = std::max(call.outputs(), 1);
  const int64_t equal = (length + count - 1) / count;
  const Shape sides = call.List("split", 1)
                          .value_or(With(Shape(count, equal), static_cast<int>(count) - 1,
                                         length - (count - 1) * equal));
  Symbols parts;
  int64_t begin = 0;
  for (const int64_t side : sides) {
    Require(side >= 0 && side <= length - begin, "the parts are longer than the axis");
    parts.push_back(Slice(x, axis, begin, begin + side));
    begin += side;
  }
  Require(begin == length, "the parts are shorter than the axis");
  return parts;
}

// The axes that the lists of a node are about: those stated, or else the first `count`.
Shape AxesOrFirst(const std::optional<Shape>& stated, size_t count) {
  Shape first(count);
  std::iota(first.begin(), first.end(), 0);
  return stated.value_or(first);
}

Lowered SliceRule(const Call& call) {
  Symbol x = call[0];
  const Shape starts = call.List("starts", 1).value_or(Shape()),
              ends = call.List("ends", 2).value_or(Shape()),
              axes = AxesOrFirst(call.List("axes", 3), starts.size()),
              steps = call.List("steps", 4).value_or(Shape(starts.size(), 1));
  Require(ends.size() == starts.size() && axes.size() == starts.size() &&
              steps.size() == starts.size() && std::ssize(axes) <= x.rank(),
          "its lists differ in length");
  for (size_t i = 0; i < starts.size(); ++i) {
    const int axis = x.Axis(axes[i]);
    const int64_t length = x.shape[axis], step = steps[i], back = step < 0;
    Require(step != 0, "a step is 0");
    const int64_t start = Place(starts[i], length, 0, length - back);
    const int64_t reach = (Place(ends[i], length, -back, length - back) - start) * (back ? -1 : 1);
    const int64_t count = reach <= 0 || length == 0 ? 0 : (reach - 1) / std::abs(step) + 1;
    x = Strided(x, axis, start, count, step);
  }
  return x;
}

Lowered Tile(const Call& call) {
  const Symbol& x = call[0];
  const Shape repeats = call[1].Integers();
  Require(repeats.size() == x.shape.size(), "each axis needs one count");
  CheckShape(repeats);
  Shape single, repeated, shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      single.push_back(1);
      repeated.push_back(repeats[axis]);
    }
    single.push_back(x.shape[axis]);
    repeated.push_back(x.shape[axis]);
    shape.push_back(x.shape[axis] * repeats[axis]);
  }
  return Reshape(Expand(Reshape(x, single), repeated), shape);
}

Lowered PadRule(const Call& call) {
  Symbol x = call[0];
  const Shape pads = call.List("pads", 1).value_or(Shape());
  const Shape axes = AxesOrFirst(call.List("axes", 3), x.rank());
  Require(pads.size() == 2 * axes.size() && std::ssize(axes) <= x.rank(),
          "each axis needs two amounts");
  const std::string mode = call.Text("mode", "constant");
  Require(mode == "constant" || mode == "edge" || mode == "reflect" || mode == "wrap",
          "there is no mode ", mode);
  const Symbol value = call.has(2) && call[2].size() > 0 ? Reshape(call[2], {})
                                                         : Scalar(call.Number("value", 0), x.type);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = x.Axis(axes[i]);
    const int64_t before = pads[i], after = pads[i + axes.size()], length = x.shape[axis];
    if (mode == "constant" || (before <= 0 && after <= 0)) {
      x = Pad(x, axis, before, after, value);
      continue;
    }
    const int64_t period = std::max<int64_t>(mode == "wrap" ? length : 2 * length - 2, 1);
    x = Take(x, axis, Table(DType::kInt64, {before + length + after}, [&](int64_t place) {
               const int64_t wrapped = ((place - before) % period + period) % period;
               return static_cast<double>(
                   mode == "edge" ? Place(std::max(place, before) - before, length, 0, length - 1)
                   : wrapped < length ? wrapped
                                      : period - wrapped);
             }));
  }
  return x;
}

// The side of a block, after checking that it can be squared.
int64_t BlockOf(const Call& call) {
  const int64_t block = call.Integer("blocksize");
  Require(call[0].rank() == 4 && block > 0 && block < 1 << 15, "it needs four axes and a block");
  return block;
}

Lowered DepthToSpace(const Call& call) {
  const int64_t b = BlockOf(call);
  const Shape& s = call[0].shape;
  const int64_t channels = s[1] / (b * b);
  const Symbol moved =
      call.Text("mode", "DCR") == "DCR"
          ? Permute(Reshape(call[0], {s[0], b, b, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : Permute(Reshape(call[0], {s[0], channels, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return Reshape(moved, {s[0], channels, s[2] * b, s[3] * b});
}

Lowered SpaceToDepth(const Call& call) {
  const int64_t b = BlockOf(call);
  const Shape& s = call[0].shape;
  const Symbol blocks = Reshape(call[0], {s[0], s[1], s[2] / b, b, s[3] / b, b});
  const bool by_channel = call.Text("mode", "DCR") != "DCR";
  return Reshape(
      Permute(blocks, by_channel ? graph::Axes{0, 1, 3, 5, 2, 4} : graph::Axes{0, 3, 5, 1, 2, 4}),
      {s[0], s[1] * b * b, s[2] / b, s[3] / b});
}

Lowered Dropout(const Call& call) {
  if (call.has(2) && call[2].Number() != 0) Unsupported("training is not supported");
  if (call.outputs() < 2) return call[0];
  return Symbols{call[0], Expand(Scalar(1, DType::kBool), call[0].shape)};
}

constexpr Rule kShapeRules[] = {
    {"Concat", ConcatRule},
    {"Constant", Constant},
    {"ConstantOfShape", ConstantOfShape},
    {"DepthToSpace", DepthToSpace},
    {"Dropout", Dropout},
    {"Expand",
     [](const Call& call) -> Lowered {
       return Expand(call[0], Broadcast(call[0].shape, call[1].Integers()));
     }},
    {"Flatten", Flatten},
    {"Identity", [](const Call& call) -> Lowered { return call[0]; }},
    {"Pad", PadRule},
    {"Range", Range},
    {"Reshape", ReshapeRule},
    {"Shape", ShapeOf},
    {"Size",
     [](const Call& call) -> Lowered { return Reshape(IntegerList({call[0].size()}), {}); }},
    {"Slice", SliceRule},
    {"SpaceToDepth", SpaceToDepth},
    {"Split", Split},
    {"Squeeze", Squeeze},
    {"Tile", Tile},
    {"Transpose", Transpose},
    {"Unsqueeze", Unsqueeze},
};

}  // namespace

std::span<const Rule> ShapeRules() { return kShapeRules; }

}  // namespace libreyolo::importer
