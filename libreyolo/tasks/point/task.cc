#include "libreyolo/tasks/point/task.h"

#include <algorithm>

namespace libreyolo {
namespace {

std::vector<Field> PointFields(const Results& results) {
  std::vector<float> rows;
  for (const auto& [x, y, confidence, class_id] : results.points)
    rows.insert(rows.end(), {x, y, static_cast<float>(class_id), confidence});
  return {ArrayField("points", DType::kFloat32, {std::ssize(results.points), 4}, rows)};
}

void DrawPoints(const Results& results, Painter& painter) {
  for (const Spot& spot : results.points)
    painter.Dot({spot.x, spot.y}, PaletteColour(spot.class_id));
}

// Each point stands for a square of a quarter of the image's longer side, so that a point in the
// next cell of the model's grid still overlaps it.
std::vector<Detection> PointsAsObjects(const Results& results) {
  const float reach =
      static_cast<float>(std::max(results.original_size.height, results.original_size.width)) / 8;
  std::vector<Detection> objects;
  for (const auto& [x, y, confidence, class_id] : results.points)
    objects.push_back({{x - reach, y - reach, x + reach, y + reach}, confidence, class_id});
  return objects;
}

absl::StatusOr<Distance> PointDistance(const Results& want, const Results& got) {
  return ObjectDistance(PointsAsObjects(want), PointsAsObjects(got), want.original_size,
                        [](size_t, size_t) { return DetailMatch(); });
}

}  // namespace

const Task kPointTask = {TaskId::kPoint, PointFields, DrawPoints, PointDistance,
                         "nearness of points and scores"};

}  // namespace libreyolo
