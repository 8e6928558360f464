// Labelled images as a network and its loss take them.
#ifndef LIBREYOLO_TRAIN_BATCH_H_
#define LIBREYOLO_TRAIN_BATCH_H_

#include <vector>

#include "libreyolo/base/results.h"
#include "libreyolo/base/tensor.h"

namespace libreyolo::train {

struct Target {
  Box box;
  int class_id = 0;
};
using Targets = std::vector<Target>;

struct Batch {
  Tensor images;                 // [count, height, width, 3]
  std::vector<Targets> objects;  // In pixels.

  ImageSize size() const {
    return {static_cast<int>(images.shape()[1]), static_cast<int>(images.shape()[2])};
  }
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_BATCH_H_
