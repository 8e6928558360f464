#include "libreyolo/tasks/detect/tiles.h"

#include <algorithm>

#include "libreyolo/base/status.h"
#include "libreyolo/tasks/detect/merge_tiles.h"

namespace libreyolo {
namespace {

std::vector<int> Starts(int length, const Tiling& tiling) {
  const int step = tiling.side - static_cast<int>(tiling.side * tiling.overlap_ratio);
  std::vector<int> starts;
  for (int start = 0; start + tiling.side < length; start += step) starts.push_back(start);
  starts.push_back(std::max(length - tiling.side, 0));
  return starts;
}

}  // namespace

std::vector<Rect> TilesOf(ImageSize size, const Tiling& tiling) {
  std::vector<Rect> tiles;
  for (const int top : Starts(size.height, tiling)) {
    for (const int left : Starts(size.width, tiling)) {
      tiles.push_back({left, top, std::min(left + tiling.side, size.width),
                       std::min(top + tiling.side, size.height)});
    }
  }
  return tiles;
}

ImageView Crop(const Image& image, const Rect& rect) {
  return {.data = image.row(rect.top) + 3 * rect.left,
          .width = rect.right - rect.left,
          .height = rect.bottom - rect.top,
          .row_bytes = 3 * image.width()};
}

absl::StatusOr<Results> PredictTiled(
    const Image& image, const Tiling& tiling, const PredictOptions& options,
    absl::FunctionRef<absl::StatusOr<std::vector<Results>>(std::span<const ImageView>)> predict) {
  const std::vector<Rect> tiles = TilesOf(image.size(), tiling);
  std::vector<ImageView> views;
  for (const Rect& tile : tiles) views.push_back(Crop(image, tile));
  LY_ASSIGN_OR_RETURN(const std::vector<Results> parts, predict(views));

  Results whole = {.original_size = image.size(), .names = parts[0].names};
  for (size_t i = 0; i < tiles.size(); ++i) {
    whole.speed.preprocess_ms += parts[i].speed.preprocess_ms;
    whole.speed.forward_ms += parts[i].speed.forward_ms;
    whole.speed.postprocess_ms += parts[i].speed.postprocess_ms;
  }
  whole.detections = MergeTiles(tiles, parts, image.size(), options);
  return whole;
}

}  // namespace libreyolo
