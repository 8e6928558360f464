#include "libreyolo/tasks/obb/task.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/tasks/shapes.h"

namespace libreyolo {
namespace {

std::vector<Field> RotatedBoxFields(const Results& results) {
  return {ArrayField("obb", DType::kFloat32, {std::ssize(results.rotated_boxes), 5},
                     results.rotated_boxes)};
}

void DrawRotatedBoxes(const Results&, Painter& painter) { painter.RotatedBoxes(); }

// By corners, since one box has several equal forms. Each is paired with the nearest.
DetailMatch MatchRotatedBoxes(const Corners& want, const Corners& got) {
  double shift = 0;
  for (const Point& corner : want) {
    double nearest = INFINITY;
    for (const Point& other : got)
      nearest = std::min(nearest, std::hypot(corner.x - other.x, corner.y - other.y));
    shift = std::max(shift, nearest);
  }
  const double iou = shift < 1e-2 ? 1 : PolygonIou(want, got);
  return {iou, {.pixels = shift, .content = 1 - iou}};
}

absl::StatusOr<Distance> RotatedBoxDistance(const Results& want, const Results& got) {
  return ObjectDistance(
      want.detections, got.detections, want.original_size, [&](size_t w, size_t g) {
        return MatchRotatedBoxes(CornersOf(want.rotated_boxes[w]), CornersOf(got.rotated_boxes[g]));
      });
}

}  // namespace

const Task kObbTask = {TaskId::kObb,
                       RotatedBoxFields,
                       DrawRotatedBoxes,
                       RotatedBoxDistance,
                       "overlap of rotated boxes and scores",
                       0.9};

}  // namespace libreyolo
