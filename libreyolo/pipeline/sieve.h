// Drops detections by their size, and hides those of some classes in the picture.
#ifndef LIBREYOLO_PIPELINE_SIEVE_H_
#define LIBREYOLO_PIPELINE_SIEVE_H_

#include <optional>
#include <vector>

#include "libreyolo/pipeline/frame.h"

namespace libreyolo {

struct Sieve {
  // Areas of boxes in pixels or, up to 1, as fractions of the image.
  double min_area = 0;
  std::optional<double> max_area;
  std::vector<int> blurred_classes;
  std::vector<int>
      kept_classes;  // All if empty. The model may have been asked for more, to blur them.

  void Apply(Frame& frame) const;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_SIEVE_H_
