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

namespace {

thread_local std::vector<Detection> kept_by_this_thread;

}  // namespace

Suppressor::Suppressor(const PredictOptions& options)
    : iou_(options.iou),
      max_det_(options.max_det),
      agnostic_(options.agnostic_nms),
      kept_(kept_by_this_thread) {
  kept_.clear();
}

bool Suppressor::Offer(const Detection& detection) {
  const auto suppresses = [&](const Detection& kept) {
    return (agnostic_ || kept.class_id == detection.class_id) &&
           Iou(kept.box, detection.box) > iou_;
  };
  if (iou_ < 1 && std::ranges::any_of(kept_, suppresses)) return false;
  kept_.push_back(detection);
  return true;
}

}  // namespace libreyolo
