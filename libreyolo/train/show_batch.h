// A picture of a batch, for the user to check the labels and the augmentation.
#ifndef LIBREYOLO_TRAIN_SHOW_BATCH_H_
#define LIBREYOLO_TRAIN_SHOW_BATCH_H_

#include <string>
#include <vector>

#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/image/image.h"
#include "libreyolo/image/preprocess.h"
#include "libreyolo/train/batch.h"

namespace libreyolo::train {

// The first images as the network gets them, with their labels drawn as the task's results are.
Image ShowBatch(const Batch& batch, const Preprocessing& preprocessing,
                const std::vector<std::string>& names, TaskId task);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_SHOW_BATCH_H_
