// Greedy non-maximum suppression.
#ifndef LIBREYOLO_TASKS_DETECT_NMS_H_
#define LIBREYOLO_TASKS_DETECT_NMS_H_

#include <utility>
#include <vector>

#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/results.h"

namespace libreyolo {

// Intersection over union; 0 for boxes that do not meet.
float Iou(const Box& a, const Box& b);

// Takes detections one at a time, most confident first, so that the caller can stop once `max_det`
// are kept without having sorted or decoded the rest. A thread may use one at a time.
class Suppressor {
 public:
  // Uses `iou`, `max_det` and `agnostic_nms`.
  explicit Suppressor(const PredictOptions& options);

  bool full() const { return std::ssize(kept_) >= max_det_; }
  // Keeps `detection` unless it overlaps one that was kept before, and says so. Requires !full().
  bool Offer(const Detection& detection);
  std::vector<Detection> Finish() && { return kept_; }

 private:
  double iou_;
  int max_det_;
  bool agnostic_;
  std::vector<Detection>& kept_;  // This thread's, so that only the result is allocated.
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_NMS_H_
