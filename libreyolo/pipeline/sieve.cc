#include "libreyolo/pipeline/sieve.h"

#include <algorithm>

#include "libreyolo/tasks/detect/draw.h"
#include "libreyolo/tasks/tasks.h"

namespace libreyolo {

void Sieve::Apply(Frame& frame) const {
  const double image_area = 1.0 * frame.image.width() * frame.image.height();
  const auto in_pixels = [&](double area) { return area <= 1 ? area * image_area : area; };
  std::vector<int> kept;
  for (int i = 0; const auto& [box, confidence, class_id] : frame.results.detections) {
    if (std::ranges::count(blurred_classes, class_id) > 0) Pixelate(box, frame.image);
    const double area = std::max(box.width() * box.height(), 0.0f);
    const bool fits = !(area < in_pixels(min_area)) && !(max_area && area > in_pixels(*max_area));
    if (fits && (kept_classes.empty() || std::ranges::count(kept_classes, class_id) > 0))
      kept.push_back(i);
    ++i;
  }
  if (kept.size() < frame.results.detections.size()) KeepDetections(kept, frame.results);
}

}  // namespace libreyolo
