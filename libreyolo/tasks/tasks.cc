#include "libreyolo/tasks/tasks.h"

#include <algorithm>
#include <utility>

#include "absl/log/absl_check.h"
#include "libreyolo/tasks/classify/task.h"
#include "libreyolo/tasks/dense/task.h"
#include "libreyolo/tasks/detect/task.h"
#include "libreyolo/tasks/gaze/task.h"
#include "libreyolo/tasks/obb/task.h"
#include "libreyolo/tasks/ocr/task.h"
#include "libreyolo/tasks/point/task.h"
#include "libreyolo/tasks/pose/task.h"
#include "libreyolo/tasks/segment/task.h"

namespace libreyolo {

std::span<const Task* const> Tasks() {
  static constexpr const Task* kAll[] = {
      &kDetectTask, &kSegmentTask,  &kPanopticTask, &kPoseTask,   &kObbTask,      &kGazeTask,
      &kPointTask,  &kClassifyTask, &kEmbedTask,    &kOcrTask,    &kSemanticTask, &kDepthTask,
      &kNormalTask, &kEdgeTask,     &kMatteTask,    &kRestoreTask};
  return kAll;
}

const Task& TaskOf(TaskId id) {
  const auto task = std::ranges::find(Tasks(), id, &Task::id);
  ABSL_CHECK(task != Tasks().end());
  return **task;
}

void DrawResults(const Results& results, Image& image, std::span<const int64_t> track_ids,
                 const DrawStyle& style) {
  Painter painter(results, image, track_ids, style);
  TaskOf(results).draw(results, painter);
}

void KeepDetections(std::span<const int> indices, Results& results) {
  const auto keep = [&](auto& items) {
    if (items.empty()) return;
    const auto all = std::exchange(items, {});
    for (const int i : indices) items.push_back(all[i]);
  };
  keep(results.detections);
  keep(results.masks);
  keep(results.keypoints);
  keep(results.rotated_boxes);
  keep(results.gazes);
  keep(results.meshes);
}

bool HasDetections(TaskId task) {
  using enum TaskId;
  return task == kDetect || task == kSegment || task == kPose || task == kObb || task == kGaze;
}

}  // namespace libreyolo
