#include "importers/onnx/movement.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "libreyolo/base/view.h"
#include "libreyolo/graph/ops.h"

namespace libreyolo::importer {
namespace {

using graph::Op;

// The elements of a known symbol that `layout` picks.
Symbol Viewed(const Symbol& x, const Layout& layout) {
  Symbol result = Zeros(x.type, layout.shape);
  if (result.size() == 0) return result;
  const Elements from = x.elements(), to = result.elements();
  int64_t next = 0;
  const auto copy = [&](const auto& self, int axis, int64_t at) -> void {
    if (axis == layout.rank()) return to.Set(next++, from[at]);
    for (int64_t i = 0; i < layout.shape[axis]; ++i)
      self(self, axis + 1, at + i * layout.strides[axis]);
  };
  copy(copy, 0, layout.offset);
  return result;
}

Symbol ConcatKnown(const Symbols& parts, int axis, const Shape& shape) {
  Symbol result = Zeros(parts[0].type, shape);
  const Elements to = result.elements();
  int64_t next = 0;
  for (int64_t outer = 0; outer < result.Count(0, axis); ++outer) {
    for (const Symbol& part : parts) {
      const Elements from = part.elements();
      const int64_t run = part.Count(axis, part.rank());
      for (int64_t i = 0; i < run; ++i) to.Set(next++, from[outer * run + i]);
    }
  }
  return result;
}

}  // namespace

Shape Broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape shape = a;
  for (auto side = shape.end() - std::ssize(b); const int64_t other : b) {
    if (*side == 1) *side = other;
    if (other != *side++ && other != 1)
      Refuse("the shapes ", ShapeText(a), " and ", ShapeText(b), " do not broadcast");
  }
  CheckShape(shape);
  return shape;
}

Shape With(Shape shape, int axis, int64_t side) {
  shape[axis] = side;
  return shape;
}

int64_t CheckedIndex(double index, int64_t length) {
  const auto limit = static_cast<double>(length);
  if (!(index >= -limit && index < limit))
    Refuse("the index ", index, " is outside an axis of ", length);
  return static_cast<int64_t>(index < 0 ? index + limit : index);
}

Symbol Reshape(const Symbol& x, const Shape& shape) {
  CheckShape(shape);
  if (ElementCount(shape) != x.size())
    Refuse("a tensor of ", ShapeText(x.shape), " cannot take the shape ", ShapeText(shape));
  if (shape == x.shape) return x;
  if (x.known()) return {x.type, shape, x.data.Reshaped(shape)};
  const graph::Node& earlier = x.builder->graph[x.node];
  if (earlier.op != Op::kReshape) return Apply(Op::kReshape, {x}, {}, shape);
  // A shape in between might need a copy that the last one does not.
  const graph::NodeId source = earlier.inputs[0];
  return Reshape({x.type, ShapeForBatch(x.builder->graph[source].dims, 1), {}, x.builder, source},
                 shape);
}

Symbol Permute(const Symbol& x, const graph::Axes& axes) {
  graph::Axes same(x.rank());
  std::iota(same.begin(), same.end(), 0);
  Require(std::ranges::is_permutation(axes, same), "each axis must appear once");
  if (axes == same) return x;
  return x.known() ? Viewed(x, Layout::RowMajor(x.shape).Permuted(axes))
                   : Apply(Op::kPermute, {x}, axes);
}

Symbol MoveAxis(const Symbol& x, int from, int to) {
  graph::Axes axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + x.Axis(from));
  axes.insert(axes.begin() + x.Axis(to), x.Axis(from));
  return Permute(x, axes);
}

Symbol Expand(const Symbol& x, const Shape& shape) {
  CheckShape(shape);
  if (Broadcast(x.shape, shape) != shape)
    Refuse("a tensor of ", ShapeText(x.shape), " does not broadcast to ", ShapeText(shape));
  if (ElementCount(shape) == x.size()) return Reshape(x, shape);
  return x.known() ? Viewed(x, Layout::RowMajor(x.shape).BroadcastTo(shape))
                   : Apply(Op::kExpand, {x}, {}, shape);
}

Symbol Slice(const Symbol& x, int axis, int64_t begin, int64_t end) {
  return Strided(x, axis, begin, end - begin, 1);
}

Symbol Strided(const Symbol& x, int axis, int64_t begin, int64_t count, int64_t step) {
  const int64_t length = x.shape[axis];
  const Shape shape = With(x.shape, axis, count);
  if (count <= 0) return Zeros(x.type, shape);
  if (count == 1) step = 1;
  Require(count <= length && std::abs(step) <= length, "a slice is longer than its axis");
  const int64_t last = begin + (count - 1) * step;
  Require(std::min(begin, last) >= 0 && std::max(begin, last) < length,
          "a slice is outside its axis");
  if (count == length && step == 1) return x;
  if (x.known()) {
    Layout layout = Layout::RowMajor(x.shape).Sliced(axis, begin, begin + count);
    layout.strides[axis] *= step;
    return Viewed(x, layout);
  }
  if (step == 1) return Apply(Op::kSlice, {x}, graph::AxisOptions{axis, begin}, shape);
  if (step < 0) {
    return Take(x, axis, Table(DType::kInt64, {count}, [&](int64_t i) {
                  return static_cast<double>(begin + i * step);
                }));
  }
  if (count * step > length)
    return Concat({Strided(x, axis, begin, count - 1, step), Slice(x, axis, last, last + 1)}, axis);
  // One element of each run of `step`, which the engine reads in place.
  const int64_t start = std::min(begin, length - count * step), place = begin - start;
  Shape runs = shape;
  runs.insert(runs.begin() + axis + 1, step);
  const Symbol covered = Reshape(Slice(x, axis, start, start + count * step), runs);
  return Reshape(Slice(covered, axis + 1, place, place + 1), shape);
}

Symbol Concat(const Symbols& parts, int axis) {
  Shape shape = With(parts[0].shape, axis, 0);
  Symbols filled;
  for (const Symbol& part : parts) {
    if (part.size() == 0 && part.rank() != parts[0].rank()) continue;
    if (part.rank() != parts[0].rank() || With(part.shape, axis, shape[axis]) != shape)
      Refuse("tensors of ", ShapeText(parts[0].shape), " and ", ShapeText(part.shape),
             " cannot be joined along axis ", axis);
    shape[axis] += part.shape[axis];
    if (part.size() > 0) filled.push_back(part);
  }
  if (filled.empty()) return Zeros(parts[0].type, shape);
  if (filled.size() == 1) return filled[0];
  CheckShape(shape);
  return std::ranges::all_of(filled, &Symbol::known)
             ? ConcatKnown(filled, axis, shape)
             : Apply(Op::kConcat, filled, graph::AxisOptions{axis});
}

Symbol Pad(const Symbol& x, int axis, int64_t before, int64_t after, const Symbol& value) {
  const auto border = [&](int64_t side) {
    return Expand(value, With(x.shape, axis, std::max<int64_t>(side, 0)));
  };
  const Symbol kept =
      Slice(x, axis, std::max<int64_t>(-before, 0), x.shape[axis] + std::min<int64_t>(after, 0));
  Require(value.type == x.type, "the padding has another type than the tensor");
  return Concat({border(before), kept, border(after)}, axis);
}

Symbol Take(const Symbol& x, int axis, const Symbol& indices) {
  Shape shape(x.shape.begin(), x.shape.begin() + axis);
  shape.insert(shape.end(), indices.shape.begin(), indices.shape.end());
  shape.insert(shape.end(), x.shape.begin() + axis + 1, x.shape.end());
  const int64_t outer = x.Count(0, axis), length = x.shape[axis], count = indices.size(),
                inner = x.Count(axis + 1, x.rank());
  if (indices.known() && count == 1) {
    const int64_t index = CheckedIndex(indices.Number(), length);
    return Reshape(Slice(x, axis, index, index + 1), shape);
  }
  return Custom("gather", {x, indices}, x.type, shape, [=](auto in, Elements out, ThreadPool&) {
    for (int64_t row = 0, next = 0; row < outer; ++row) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t from = (row * length + CheckedIndex(in[1][i], length)) * inner;
        for (int64_t j = 0; j < inner; ++j) out.Set(next++, in[0][from + j]);
      }
    }
  });
}

}  // namespace libreyolo::importer
