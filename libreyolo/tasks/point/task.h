// The task of locating objects as points, without boxes.
#ifndef LIBREYOLO_TASKS_POINT_TASK_H_
#define LIBREYOLO_TASKS_POINT_TASK_H_

#include "libreyolo/tasks/task.h"

namespace libreyolo {

extern const Task kPointTask;

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_POINT_TASK_H_
