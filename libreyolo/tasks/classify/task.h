// The tasks of classifying and of embedding a whole image.
#ifndef LIBREYOLO_TASKS_CLASSIFY_TASK_H_
#define LIBREYOLO_TASKS_CLASSIFY_TASK_H_

#include "libreyolo/tasks/task.h"

namespace libreyolo {

extern const Task kClassifyTask;
extern const Task kEmbedTask;

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_CLASSIFY_TASK_H_
