// The masks of objects, as run lengths.
#ifndef LIBREYOLO_TASKS_SEGMENT_MASKS_H_
#define LIBREYOLO_TASKS_SEGMENT_MASKS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/view.h"
#include "libreyolo/image/resample.h"

namespace libreyolo {

// Where plane `index` of `planes`, [1, planes, height, width], exceeds `threshold` once resampled.
// If `within` is given, only inside it.
Mask MaskAbove(const View& planes, int index, const Taps& down, const Taps& across, float threshold,
               const Box* within = nullptr);

// The union of some polygons, with the pixels that COCO's tools would choose.
Mask MaskOfPolygons(std::span<const std::vector<Point>> polygons, ImageSize size);

// The mask of each value of a map, by value. The values must lie in [0, count).
std::vector<Mask> MasksOfValues(const PixelMap<int32_t>& map, int count);

// From its first pixel to its last, along each side. Zeros if it has none.
Box BoundsOf(const Mask& mask);
int64_t AreaOf(const Mask& mask);
int64_t SharedArea(const Mask& a, const Mask& b);
void ForEachPixel(const Mask& mask, absl::FunctionRef<void(int x, int y)> visit);

// The "counts" of COCO's JSON. Parsing gives nothing if the text is damaged.
std::string CountsText(const Mask& mask);
std::optional<std::vector<uint32_t>> ParseCounts(std::string_view text);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_SEGMENT_MASKS_H_
