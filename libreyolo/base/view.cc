#include "libreyolo/base/view.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/log/absl_check.h"

namespace libreyolo {
namespace {

std::vector<int> AllAxes(size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace

Layout Layout::RowMajor(Shape shape) {
  const std::vector<int> order = AllAxes(shape.size());
  return Dense(std::move(shape), order);
}

Layout Layout::Dense(Shape shape, std::span<const int> order) {
  ABSL_CHECK_EQ(shape.size(), order.size());
  Shape strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= shape[*axis];
  }
  return {std::move(shape), std::move(strides)};
}

std::vector<int> Layout::AxisOrder() const {
  std::vector<int> order = AllAxes(shape.size());
  // An axis of one element has the stride of the axis around it.
  std::ranges::stable_sort(order, [&](int a, int b) {
    return std::pair(strides[a], shape[a]) > std::pair(strides[b], shape[b]);
  });
  return order;
}

Layout Layout::Sliced(int axis, int64_t begin, int64_t end) const {
  Layout slice = *this;
  slice.shape[axis] = end - begin;
  slice.offset += begin * strides[axis];
  return slice;
}

Layout Layout::Permuted(std::span<const int> axes) const {
  Layout permuted = {.offset = offset};
  for (const int axis : axes) {
    permuted.shape.push_back(shape[axis]);
    permuted.strides.push_back(strides[axis]);
  }
  return permuted;
}

Layout Layout::BroadcastTo(const Shape& target) const {
  Layout wide = {target, Shape(target.size(), 0), offset};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1) wide.strides[axis + wide.rank() - rank()] = strides[axis];
  }
  return wide;
}

std::optional<Layout> Layout::Reshaped(const Shape& target) const {
  ABSL_CHECK_EQ(ElementCount(shape), ElementCount(target));
  Layout result = {target, Shape(target.size()), offset};
  // Inside out, each new axis takes its elements from a run of evenly spaced ones.
  int source = rank();
  int64_t run = 1, step = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    while (run % target[axis] != 0) {
      if (shape[--source] == 1) continue;
      if (run == 1) step = strides[source];
      if (strides[source] != step * run) return std::nullopt;
      run *= shape[source];
    }
    result.strides[axis] = step;
    step *= target[axis];
    run /= target[axis];
  }
  if (result.rank() > 0 && target[0] == 1) {  // Keeps a batch of one outermost.
    for (int axis = 1; axis < result.rank(); ++axis) {
      result.strides[0] = std::max(result.strides[0], result.strides[axis] * target[axis]);
    }
  }
  return result;
}

bool Layout::Matches(const Layout& other) const {
  if (shape != other.shape || offset != other.offset) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

Tensor CopyOf(const View& view) {
  const Shape &shape = view.layout.shape, &strides = view.layout.strides;
  Tensor copy = Tensor::Uninitialized(DType::kFloat32, shape);
  float* to = copy.floats().data();
  const auto gather = [&](const auto& self, size_t axis, const float* at) -> void {
    if (axis == shape.size()) return void(*to++ = *at);
    for (int64_t i = 0; i < shape[axis]; ++i) self(self, axis + 1, at + i * strides[axis]);
  };
  gather(gather, 0, view.data());
  return copy;
}

}  // namespace libreyolo
