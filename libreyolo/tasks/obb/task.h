// The task of finding rotated (oriented) boxes.
#ifndef LIBREYOLO_TASKS_OBB_TASK_H_
#define LIBREYOLO_TASKS_OBB_TASK_H_

#include "libreyolo/tasks/task.h"

namespace libreyolo {

extern const Task kObbTask;

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_OBB_TASK_H_
