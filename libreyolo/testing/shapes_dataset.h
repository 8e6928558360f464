// A small dataset that a model can learn: bright rectangles, whose class is their colour.
#ifndef LIBREYOLO_TESTING_SHAPES_DATASET_H_
#define LIBREYOLO_TESTING_SHAPES_DATASET_H_

#include <filesystem>

namespace libreyolo {

// Writes so many 96x80 images with their labels into a new folder, and returns its data.yaml.
// They serve as both splits. The classes are red, green and blue.
std::filesystem::path WriteShapesDataset(int images, int objects_in_each = 3);

}  // namespace libreyolo

#endif  // LIBREYOLO_TESTING_SHAPES_DATASET_H_
