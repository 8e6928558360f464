// The task of estimating where each face looks.
#ifndef LIBREYOLO_TASKS_GAZE_TASK_H_
#define LIBREYOLO_TASKS_GAZE_TASK_H_

#include "libreyolo/tasks/task.h"

namespace libreyolo {

extern const Task kGazeTask;

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_GAZE_TASK_H_
