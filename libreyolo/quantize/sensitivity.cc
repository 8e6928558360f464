#include "libreyolo/quantize/sensitivity.h"

#include <algorithm>

#include "libreyolo/tasks/detect/nms.h"

namespace libreyolo::quantize {

double Disagreement(std::span<const Detection> want, std::span<const Detection> got) {
  double agreed = 0, total = 0;
  for (const Detection& one : want) {
    float best = 0;
    for (const Detection& other : got) {
      if (other.class_id != one.class_id) continue;
      const auto [less, more] = std::minmax(one.confidence, other.confidence);
      best = std::max(best, Iou(one.box, other.box) * less / more);
    }
    const double weight = one.confidence * one.confidence;
    agreed += weight * best;
    total += weight;
  }
  return total > 0 ? 1 - agreed / total : 0;
}

}  // namespace libreyolo::quantize
