#include "libreyolo/tasks/gaze/task.h"

#include <algorithm>
#include <cmath>

namespace libreyolo {
namespace {

std::vector<Field> GazeFields(const Results& results) {
  return {ArrayField("gaze", DType::kFloat32, {std::ssize(results.gazes), 2}, results.gazes)};
}

void DrawGazes(const Results& results, Painter& painter) {
  for (size_t i = results.gazes.size(); i-- > 0;) {
    const Box& face = results.detections[i].box;
    const auto [pitch, yaw] = results.gazes[i];
    const Point centre = {(face.x1 + face.x2) / 2, (face.y1 + face.y2) / 2};
    const double reach = std::min(face.width(), face.height()) * 0.6;
    const Point tip = {centre.x - reach * std::sin(yaw) * std::cos(pitch),
                       centre.y - reach * std::sin(pitch)};
    painter.Line(centre, tip, PaletteColour(1));
    painter.Dot(tip, PaletteColour(1));
  }
  painter.Boxes();
}

absl::StatusOr<Distance> GazeDistance(const Results& want, const Results& got) {
  return ObjectDistance(
      want.detections, got.detections, want.original_size, [&](size_t w, size_t g) {
        const double radians = std::hypot(want.gazes[w].pitch - got.gazes[g].pitch,
                                          want.gazes[w].yaw - got.gazes[g].yaw);
        return DetailMatch{1 - radians, {.content = radians}};
      });
}

}  // namespace

const Task kGazeTask = {
    TaskId::kGaze, GazeFields, DrawGazes, GazeDistance, "1 less the angle in radians", 0.97};

}  // namespace libreyolo
