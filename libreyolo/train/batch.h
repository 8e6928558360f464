// Labelled images as a network and its loss take them.
#ifndef LIBREYOLO_TRAIN_BATCH_H_
#define LIBREYOLO_TRAIN_BATCH_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "libreyolo/base/results.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo::train {

// A mask that covers only the part of an image where its object is.
struct Patch {
  int left = 0, top = 0;
  PixelMap<uint8_t> pixels;  // 0 or 1.

  // In the image's pixels, and false outside the patch.
  bool At(int x, int y) const {
    x -= left;
    y -= top;
    return x >= 0 && y >= 0 && x < pixels.size.width && y < pixels.size.height &&
           pixels.values[int64_t{y} * pixels.size.width + x] != 0;
  }
};

// An object, with what its task adds. For a classifier, it is the whole image.
struct Target {
  Box box;
  int class_id = 0;
  Patch mask;
  std::vector<Keypoint> keypoints;  // Confidences are as in a dataset's labels.
  std::optional<Corners> corners;   // Only a rotated box has these.
};
using Targets = std::vector<Target>;

inline constexpr int32_t kUnlabelled = -1;  // In a map of classes.

struct Batch {
  Tensor images;                              // [count, height, width, 3]
  std::vector<Targets> objects;               // In pixels.
  std::vector<PixelMap<int32_t>> class_maps;  // For semantic segmentation.

  ImageSize size() const {
    return {static_cast<int>(images.shape()[1]), static_cast<int>(images.shape()[2])};
  }
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_BATCH_H_
