// Detectors and classifiers from other trainers, which are known only by the shapes of their
// outputs.
#ifndef LIBREYOLO_MODELS_FOREIGN_LAYOUTS_H_
#define LIBREYOLO_MODELS_FOREIGN_LAYOUTS_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models::foreign {

enum class Layout { kRows, kColumns, kYolox, kBoxes, kDetr, kDetrSoftmax, kClassifier };

struct Output {
  std::string name;
  Shape shape;  // For one image.
};

// What the user or the file's metadata says. Any of it may be empty.
struct Stated {
  std::string layout, task, fit, channels, normalize;
  std::optional<int> pad;
  int classes = 0;
  int keypoint_values = 3;  // 2 if keypoints have no confidence.
};

// Where the parts of a result are among a network's outputs.
struct Reading {
  Layout layout;
  TaskId task = TaskId::kDetect;
  int classes = 0;
  int extras = 0;  // The numbers after each object's classes: for its mask, keypoints or angle.
  int keypoint_values = 3;
  // Indices of outputs, or -1. `main` has the rows, columns or logits.
  int main = -1, boxes = -1, scores = -1, labels = -1, masks = -1;
};

struct Described {
  Definition definition;  // Without networks.
  Reading reading;
  Stated stated;  // With every field filled in.
};

// Fails if no layout fits the outputs, or if several do and none was stated.
absl::StatusOr<Described> Describe(std::span<const Output> outputs, ImageSize input, Stated stated);

// The cells of YOLOX's grids have strides of 8, 16 and so on. 0 if no number of grids has `rows`.
int YoloxGrids(ImageSize input, int64_t rows);

}  // namespace libreyolo::models::foreign

#endif  // LIBREYOLO_MODELS_FOREIGN_LAYOUTS_H_
