// The list of tasks. Everything here is thread-safe.
#ifndef LIBREYOLO_TASKS_TASKS_H_
#define LIBREYOLO_TASKS_TASKS_H_

#include <cstdint>
#include <span>

#include "libreyolo/image/image.h"
#include "libreyolo/tasks/task.h"

namespace libreyolo {

// Every task that some family runs.
std::span<const Task* const> Tasks();

// `id` must be that of one of Tasks().
const Task& TaskOf(TaskId id);
inline const Task& TaskOf(const Results& results) { return TaskOf(TaskIdOf(results.task)); }

// Draws on the image, which a restoration replaces. `track_ids` are as for DrawDetections.
void DrawResults(const Results& results, Image& image, std::span<const int64_t> track_ids = {},
                 const DrawStyle& style = {});

// Whether the task fills Results::detections.
bool HasDetections(TaskId task);

// Keeps these detections, in this order, with their masks, keypoints and the like.
void KeepDetections(std::span<const int> indices, Results& results);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TASKS_H_
