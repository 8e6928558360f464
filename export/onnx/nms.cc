#include "export/onnx/nms.h"

#include <algorithm>

namespace libreyolo::exporting {

Name AddNms(OnnxBuilder& onnx, const Name& raw, const Shape& shape, ImageSize canvas,
            const EmbeddedNms& nms) {
  onnx.SetScope("nms");
  const int64_t anchors = shape[nms.anchors.anchor_axis],
                channels = shape[3 - nms.anchors.anchor_axis], kept = nms.limits.max_det;
  const Name rows = onnx.Reshape(
      nms.anchors.anchor_axis == 1 ? raw : onnx.Transpose(raw, {0, 2, 1}), {anchors, channels});
  const auto columns = [&](const Name& x, int64_t begin, int64_t end) {
    return onnx.Slice(x, 1, begin, end);
  };
  const Name zero = onnx.Floats({0});
  const auto only_where = [&](const Name& condition, const Name& x) {
    return onnx.Node("Where", {condition, x, zero});
  };

  Name boxes = columns(rows, 0, 4), scores;
  int64_t classes = channels - 4;
  if (nms.anchors.layout == RowLayout::kCorners) {
    // Every candidate goes on, since TensorRT takes no TopK above 3,840.
    scores = columns(rows, 4, channels);
  } else {
    --classes;
    const Name centre = columns(rows, 0, 2),
               half = onnx.Node("Mul", {columns(rows, 2, 4), onnx.Floats({0.5f})});
    boxes = onnx.Concat({onnx.Node("Sub", {centre, half}), onnx.Node("Add", {centre, half})}, 1);
    scores = onnx.Node("Mul", {columns(rows, 5, channels), columns(rows, 4, 5)});
    scores =
        only_where(onnx.Node("GreaterOrEqual", {scores, onnx.Reduce("ReduceMax", scores)}), scores);
  }
  const auto width = static_cast<float>(canvas.width), height = static_cast<float>(canvas.height);
  const Name finite =
      onnx.Node("Equal", {onnx.Reduce("ReduceSum", onnx.Node("Sub", {boxes, boxes})), zero});
  boxes = onnx.Node("Min", {onnx.Node("Relu", {only_where(finite, boxes)}),
                            onnx.Floats({width, height, width, height}, {4})});
  const Name least_side =
      onnx.Reduce("ReduceMin", onnx.Node("Sub", {columns(boxes, 2, 4), columns(boxes, 0, 2)}));
  scores = only_where(onnx.Node("Greater", {least_side, zero}), scores);

  const Name by_class = onnx.Reshape(onnx.Transpose(scores, {1, 0}), {1, classes, anchors});
  const Name chosen = onnx.Node("NonMaxSuppression",
                                {onnx.Reshape(boxes, {1, anchors, 4}), by_class, onnx.Ints({kept}),
                                 onnx.Floats({static_cast<float>(nms.limits.iou)}, {1}),
                                 onnx.Floats({static_cast<float>(nms.limits.conf)}, {1})});
  const Name found = onnx.Concat(
      {onnx.Node("GatherND", {boxes, columns(chosen, 2, 3)}),
       onnx.Node("Unsqueeze", {onnx.Node("GatherND", {by_class, chosen}), onnx.Ints({1})}),
       onnx.Cast(columns(chosen, 1, 2), DType::kFloat32)},
      1);
  const Name padded =
      onnx.Concat({found, onnx.Constant(Tensor::Zeros(DType::kFloat32, {kept, 6}))}, 0);
  const Name order =
      onnx.Nodes("TopK", {onnx.Reshape(columns(padded, 4, 5), {-1}), onnx.Ints({kept})}, {}, 2)[1];
  return onnx.Reshape(onnx.Node("Gather", {padded, order}), {1, kept, 6});
}

}  // namespace libreyolo::exporting
