#include "libreyolo/tasks/detect/nms.h"

#include <algorithm>

namespace libreyolo {

float Iou(const Box& a, const Box& b) {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  if (width <= 0 || height <= 0) return 0;
  const float shared = width * height;
  return shared / (a.width() * a.height() + b.width() * b.height() - shared);
}

Suppressor::Suppressor(const PredictOptions& options, int class_count)
    : iou_(options.iou),
      max_det_(options.max_det),
      rivals_(options.agnostic_nms ? 1 : class_count) {}

void Suppressor::Offer(const Detection& detection) {
  std::vector<Box>& rivals = rivals_[rivals_.size() == 1 ? 0 : detection.class_id];
  if (std::ranges::any_of(rivals, [&](const Box& box) { return Iou(box, detection.box) > iou_; })) {
    return;
  }
  rivals.push_back(detection.box);
  kept_.push_back(detection);
}

}  // namespace libreyolo
