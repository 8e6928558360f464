#ifndef LIBREYOLO_BASE_PREDICT_OPTIONS_H_
#define LIBREYOLO_BASE_PREDICT_OPTIONS_H_

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "libreyolo/base/results.h"

namespace libreyolo {

// The longest side that a network input may have.
inline constexpr int kMaxInputSide = 8192;

// Shows a promptable model one object, in pixels of the image.
struct Prompt {
  std::vector<Point> inside, outside;
  std::optional<Box> box;
};

struct PredictOptions {
  // Keeps detections whose confidence is above this, in 0..1.
  double conf = 0.25;
  // The IoU threshold for non-maximum suppression (NMS), in 0..1.
  double iou = 0.45;
  // The network's input size; the checkpoint's by default. A side that the family does not allow
  // is rounded up, with a warning.
  std::optional<ImageSize> imgsz;
  // The class ids to keep; all if empty. Applies before `max_det`.
  std::vector<int> classes;
  int max_det = 300;
  // Lets boxes of different classes suppress each other.
  bool agnostic_nms = false;
  // Where a model of single people or faces (hrnet, l2cs) looks, such as a detector's results.
  // Without them it takes the whole image as one.
  std::optional<std::vector<Detection>> regions;
  // A classifier sees this share of the image's shorter side. 0 means the model's own.
  double crop_pct = 0;
  std::string interpolation;  // Its filter, "bilinear" or "bicubic"; the model's own if empty.
  // A restorer works on squares of this side, from 64 up. With 0, only large images are cut up.
  int tile = 0;

  // The objects that mobilesam outlines, in this order. Without any, it outlines what it finds at
  // a grid of points.
  std::vector<Prompt> prompts;
  bool multimask = false;    // Three masks for each prompt, such as a whole, a part and a subpart.
  int points_per_side = 32;  // The size of the point grid, from 1 to 128.
  // grounding_dino names a box after the words that score above this, in 0..1.
  double text_threshold = 0.25;
  // A classifier scores each class on its own, with a sigmoid.
  bool multi_label = false;

  // Once another thread sets this, the prediction fails with Cancelled: after the current layer on
  // the cpu back end, and else after the current network.
  const std::atomic<bool>* cancel = nullptr;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_PREDICT_OPTIONS_H_
