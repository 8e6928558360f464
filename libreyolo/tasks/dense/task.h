// The tasks that give a value for each pixel.
#ifndef LIBREYOLO_TASKS_DENSE_TASK_H_
#define LIBREYOLO_TASKS_DENSE_TASK_H_

#include "libreyolo/tasks/task.h"

namespace libreyolo {

extern const Task kSemanticTask;
extern const Task kDepthTask;
extern const Task kNormalTask;
extern const Task kEdgeTask;
extern const Task kMatteTask;
extern const Task kRestoreTask;

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DENSE_TASK_H_
