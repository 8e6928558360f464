// The tasks of instance and panoptic segmentation.
#ifndef LIBREYOLO_TASKS_SEGMENT_TASK_H_
#define LIBREYOLO_TASKS_SEGMENT_TASK_H_

#include "libreyolo/tasks/task.h"

namespace libreyolo {

extern const Task kSegmentTask;
extern const Task kPanopticTask;

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_SEGMENT_TASK_H_
