#include "libreyolo/backends/cpu/layout_constraints.h"

#include <utility>

#include "kernels/common/feature_map.h"

namespace libreyolo::cpu {

using graph::Op;

LayoutConstraint ResultConstraint(Op op) {
  switch (op) {
    case Op::kConv:
    case Op::kLinear:
    case Op::kMaxPool:
    case Op::kAveragePool:
    case Op::kResize:
    case Op::kMean:
    case Op::kBinExpectation:
    case Op::kGather:
      return LayoutConstraint::kFeatureMap;
    case Op::kAttention:
    case Op::kMatMul:
      return LayoutConstraint::kUnitStride;
    case Op::kFakeQuant:
    case Op::kSoftmax:
    case Op::kLayerNorm:
    case Op::kRmsNorm:
    case Op::kRowMax:
    case Op::kRowSum:
    case Op::kTopValues:
    case Op::kTopIndices:
      return LayoutConstraint::kRows;
    case Op::kDeform:
    case Op::kCustom:
      return LayoutConstraint::kDense;
    default:
      return LayoutConstraint::kAny;
  }
}

LayoutConstraint OperandConstraint(Op op, size_t operand) {
  if (op == Op::kDeform && operand == 0) return LayoutConstraint::kUnitStride;
  return op == Op::kGather && operand == 1 ? LayoutConstraint::kDense : ResultConstraint(op);
}

bool Meets(const Layout& layout, LayoutConstraint constraint) {
  switch (constraint) {
    case LayoutConstraint::kAny:
      return true;
    case LayoutConstraint::kFeatureMap:
      return kernels::FeatureMap::Fits(layout);
    case LayoutConstraint::kUnitStride:
      return layout.shape.back() == 1 || layout.strides.back() == 1;
    case LayoutConstraint::kRows:
      return AsRows(layout).has_value();
    case LayoutConstraint::kDense:
      break;
  }
  Layout dense = Layout::RowMajor(layout.shape);
  dense.offset = layout.offset;
  return layout.Matches(dense);
}

Layout LayoutFor(Shape shape, LayoutConstraint constraint) {
  static constexpr int kChannelsLast[] = {0, 2, 3, 1};
  const bool is_map = shape.size() == 4 && (constraint == LayoutConstraint::kAny ||
                                            constraint == LayoutConstraint::kFeatureMap);
  return is_map ? Layout::Dense(std::move(shape), kChannelsLast)
                : Layout::RowMajor(std::move(shape));
}

std::optional<Layout> AsRows(const Layout& layout) {
  if (!Meets(layout, LayoutConstraint::kUnitStride)) return std::nullopt;
  return layout.Reshaped({ElementCount(layout.shape) / layout.shape.back(), layout.shape.back()});
}

std::optional<MapCopy> AsMapCopy(const Layout& from, const Layout& to) {
  std::optional<Layout> small = from, large = to;
  int64_t repeats = 1;
  if (const Shape& s = to.shape; to.rank() == 6) {  // As upsampling is scheduled.
    repeats = s[3];
    if (s[5] != repeats || from.shape != Shape{s[0], s[1], s[2], 1, s[4], 1}) return std::nullopt;
    small = from.Reshaped({s[0], s[1], s[2], s[4]});
    large = to.Reshaped({s[0], s[1], s[2] * repeats, s[4] * repeats});
  } else if (from.shape != to.shape) {
    return std::nullopt;
  }
  if (!small || !large || !kernels::FeatureMap::Fits(*small) || !kernels::FeatureMap::Fits(*large))
    return std::nullopt;
  return MapCopy{*small, *large, static_cast<int>(repeats)};
}

}  // namespace libreyolo::cpu
