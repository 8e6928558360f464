#include "libreyolo/tasks/detect/task.h"

namespace libreyolo {
namespace {

std::vector<Field> NoFurtherFields(const Results&) { return {}; }

void DrawBoxesAlone(const Results&, Painter& painter) { painter.Boxes(); }

absl::StatusOr<Distance> BoxDistance(const Results& want, const Results& got) {
  return ObjectDistance(want.detections, got.detections, want.original_size,
                        [](size_t, size_t) { return DetailMatch(); });
}

}  // namespace

const Task kDetectTask = {TaskId::kDetect, NoFurtherFields, DrawBoxesAlone, BoxDistance,
                          "overlap of boxes and scores"};

}  // namespace libreyolo
