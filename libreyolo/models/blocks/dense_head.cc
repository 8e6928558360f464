#include "libreyolo/models/blocks/dense_head.h"

#include <string>

#include "libreyolo/graph/ops.h"

namespace libreyolo::models {

using namespace graph;

Value CellPositions(Value map, float offset) {
  const Tensor cells = Tensor::Uninitialized(DType::kFloat32, {1, 2, map.height(), map.width()});
  float *x = cells.floats().data(), *y = x + cells.size() / 2;
  for (int row = 0; row < map.height(); ++row) {
    for (int column = 0, width = map.width(); column < width; ++column) {
      *x++ = static_cast<float>(column) + offset;
      *y++ = static_cast<float>(row) + offset;
    }
  }
  return Constant(map.graph(), cells);
}

Value JoinLevels(const std::vector<Value>& maps) {
  std::vector<Value> levels;
  for (const Value map : maps) {
    levels.push_back(Reshape(map, {map.batch(), map.channels(), map.height() * map.width()}));
  }
  return Concat(levels, 2);
}

void AddLevelOutputs(const std::vector<Value>& maps) {
  for (size_t i = 0; i < maps.size(); ++i)
    maps[i].graph().AddOutput("level" + std::to_string(i), maps[i]);
}

absl::StatusOr<std::vector<Detection>> DecodeAnchors(const RawOutputs& raw, int anchor_axis,
                                                     RowLayout layout,
                                                     const PredictOptions& options) {
  const View& output = raw.outputs[0];
  const int channel_axis = 3 - anchor_axis;
  const Shape &shape = output.layout.shape, &strides = output.layout.strides;
  ABSL_CHECK_EQ(strides[channel_axis], 1);
  const AnchorRows rows = {.layout = layout,
                           .rows = output.data(),
                           .anchors = static_cast<int>(shape[anchor_axis]),
                           .row_stride = strides[anchor_axis],
                           .class_count = static_cast<int>(shape[channel_axis]) -
                                          (layout == RowLayout::kCorners ? 4 : 5)};
  return DecodeDetections(rows, raw.placement, raw.original_size, options);
}

}  // namespace libreyolo::models
