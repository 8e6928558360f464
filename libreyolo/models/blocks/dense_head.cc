#include "libreyolo/models/blocks/dense_head.h"

#include <string>

#include "libreyolo/base/status.h"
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

absl::Status DecodeAnchors(AnchorOutput anchors, const RawOutputs& raw,
                           const PredictOptions& options, Results& results) {
  const View& output = raw.outputs[0];
  const int channel_axis = 3 - anchors.anchor_axis;
  const Shape &shape = output.layout.shape, &strides = output.layout.strides;
  const int channels = static_cast<int>(shape[channel_axis]);
  AnchorRows rows = {.layout = anchors.layout,
                     .rows = output.data(),
                     .anchors = static_cast<int>(shape[anchors.anchor_axis]),
                     .row_stride = strides[anchors.anchor_axis],
                     .class_count = channels - (anchors.layout == RowLayout::kCorners ? 4 : 5),
                     .suppresses = anchors.suppresses};
  std::vector<float> transposed;  // Only our own engine gives columns as rows.
  if (strides[channel_axis] != 1) {
    transposed.reserve(int64_t{rows.anchors} * channels);
    for (int anchor = 0; anchor < rows.anchors; ++anchor) {
      for (int i = 0; i < channels; ++i)
        transposed.push_back(rows.rows[anchor * rows.row_stride + i * strides[channel_axis]]);
    }
    rows.rows = transposed.data();
    rows.row_stride = channels;
  }
  LY_ASSIGN_OR_RETURN(results.detections,
                      DecodeDetections(rows, raw.placement, raw.original_size, options));
  return absl::OkStatus();
}

}  // namespace libreyolo::models
