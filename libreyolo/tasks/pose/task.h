// The task of finding the keypoints of each object.
#ifndef LIBREYOLO_TASKS_POSE_TASK_H_
#define LIBREYOLO_TASKS_POSE_TASK_H_

#include "libreyolo/tasks/task.h"

namespace libreyolo {

extern const Task kPoseTask;

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_POSE_TASK_H_
