// The task of finding and reading lines of text.
#ifndef LIBREYOLO_TASKS_OCR_TASK_H_
#define LIBREYOLO_TASKS_OCR_TASK_H_

#include "libreyolo/tasks/task.h"

namespace libreyolo {

extern const Task kOcrTask;

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_OCR_TASK_H_
