#include "libreyolo/backends/cpu/needs.h"

#include <utility>

#include "kernels/common/feature_map.h"

namespace libreyolo::cpu {

using graph::Op;

Need ResultNeed(Op op) {
  switch (op) {
    case Op::kConv:
    case Op::kLinear:
    case Op::kMaxPool:
    case Op::kAveragePool:
    case Op::kResize:
    case Op::kMean:
    case Op::kBinExpectation:
    case Op::kGather:
      return Need::kFeatureMap;
    case Op::kAttention:
    case Op::kMatMul:
      return Need::kUnitStride;
    case Op::kFakeQuant:
    case Op::kSoftmax:
    case Op::kLayerNorm:
    case Op::kRmsNorm:
    case Op::kRowMax:
    case Op::kRowSum:
    case Op::kTopValues:
    case Op::kTopIndices:
      return Need::kRows;
    case Op::kDeform:
      return Need::kDense;
    default:
      return Need::kAny;
  }
}

Need OperandNeed(Op op, size_t operand) {
  if (op == Op::kDeform && operand == 0) return Need::kUnitStride;
  return op == Op::kGather && operand == 1 ? Need::kDense : ResultNeed(op);
}

bool Meets(const Layout& layout, Need need) {
  switch (need) {
    case Need::kAny:
      return true;
    case Need::kFeatureMap:
      return kernels::FeatureMap::Fits(layout);
    case Need::kUnitStride:
      return layout.shape.back() == 1 || layout.strides.back() == 1;
    case Need::kRows:
      return AsRows(layout).has_value();
    case Need::kDense:
      break;
  }
  Layout dense = Layout::RowMajor(layout.shape);
  dense.offset = layout.offset;
  return layout.Matches(dense);
}

Layout LayoutFor(Shape shape, Need need) {
  static constexpr int kChannelsLast[] = {0, 2, 3, 1};
  const bool is_map = shape.size() == 4 && (need == Need::kAny || need == Need::kFeatureMap);
  return is_map ? Layout::Dense(std::move(shape), kChannelsLast)
                : Layout::RowMajor(std::move(shape));
}

std::optional<Layout> AsRows(const Layout& layout) {
  if (!Meets(layout, Need::kUnitStride)) return std::nullopt;
  return layout.Reshaped({ElementCount(layout.shape) / layout.shape.back(), layout.shape.back()});
}

}  // namespace libreyolo::cpu
