// A small dataset that a model can learn: bright rectangles, whose class is their colour.
#ifndef LIBREYOLO_TESTING_SHAPES_DATASET_H_
#define LIBREYOLO_TESTING_SHAPES_DATASET_H_

#include <filesystem>

#include "libreyolo/checkpoint/task_names.h"

namespace libreyolo {

// Writes so many 96x80 images with their labels into a new folder, and returns its data.yaml, or
// for classify the folder. They serve as both splits. The classes are red, green and blue, and for
// semantic also the background. For obb the rectangles are turned. A pose's keypoints are the top
// left corner, the top right one and the centre.
std::filesystem::path WriteShapesDataset(int images, int objects_in_each = 3,
                                         TaskId task = TaskId::kDetect);

}  // namespace libreyolo

#endif  // LIBREYOLO_TESTING_SHAPES_DATASET_H_
