// From a map of where text is likely to the corners of its lines.
#ifndef LIBREYOLO_TASKS_OCR_REGIONS_H_
#define LIBREYOLO_TASKS_OCR_REGIONS_H_

#include <vector>

#include "libreyolo/base/results.h"

namespace libreyolo {

struct RegionOptions {
  double least_pixel = 0.3, least_mean = 0.6;
  double growth = 1.5;  // The network marks a shrunken line. This undoes that.
};

// In reading order, with no text yet. Corners are whole pixels of an image of `size`.
std::vector<TextLine> FindLines(const PixelMap<float>& likelihood, ImageSize size,
                                const RegionOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_OCR_REGIONS_H_
