// The task of finding boxes.
#ifndef LIBREYOLO_TASKS_DETECT_TASK_H_
#define LIBREYOLO_TASKS_DETECT_TASK_H_

#include "libreyolo/tasks/task.h"

namespace libreyolo {

extern const Task kDetectTask;

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_TASK_H_
