// The polygons around the parts of a mask.
#ifndef LIBREYOLO_TASKS_SEGMENT_OUTLINES_H_
#define LIBREYOLO_TASKS_SEGMENT_OUTLINES_H_

#include <cstdint>
#include <vector>

#include "libreyolo/base/results.h"

namespace libreyolo {

using Outline = std::vector<Point>;

// The outer border of each 8-connected part, as the pixels at which it turns; holes are filled.
// They are those of OpenCV's findContours with CHAIN_APPROX_SIMPLE, and the largest comes first.
std::vector<Outline> OutlinesOf(const PixelMap<uint8_t>& inside);
std::vector<Outline> OutlinesOf(const Mask& mask);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_SEGMENT_OUTLINES_H_
