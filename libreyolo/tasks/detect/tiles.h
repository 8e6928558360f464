// Finding small objects in a large image, by looking at overlapping squares of it.
#ifndef LIBREYOLO_TASKS_DETECT_TILES_H_
#define LIBREYOLO_TASKS_DETECT_TILES_H_

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/results.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

struct Tiling {
  int side = 640;
  double overlap_ratio = 0.2;  // Below 1.
};

// Row by row. The last of a row or column is moved back to end at the image's edge.
std::vector<Rect> TilesOf(ImageSize size, const Tiling& tiling);

// Requires a rectangle inside the image.
ImageView Crop(const Image& image, const Rect& rect);

// Predicts on each tile. An object that a tile's edge cuts gives way to its whole in another tile,
// or is joined with its other parts. What remains is merged by NMS with `options`.
absl::StatusOr<Results> PredictTiled(
    const Image& image, const Tiling& tiling, const PredictOptions& options,
    absl::FunctionRef<absl::StatusOr<std::vector<Results>>(std::span<const ImageView>)> predict);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_TILES_H_
