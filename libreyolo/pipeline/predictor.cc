#include "libreyolo/pipeline/predictor.h"

#include <algorithm>

#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/behind.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/tasks/detect/tiles.h"

namespace libreyolo {
namespace {

absl::StatusOr<Results> PredictOnTiles(const Model& model, const PredictOptions& options,
                                       double overlap, const ImageView& image) {
  if (!(overlap >= 0 && overlap <= 0.9)) return Invalid("overlap_ratio must be 0 to 0.9");
  if (TaskIdOf(model.info().task) != TaskId::kDetect) return Invalid("tiling is for detectors");
  LY_ASSIGN_OR_RETURN(const ImageSize size, model.InputSize(options));
  return PredictTiled(
      Image::CopyOf(image), {std::max(size.height, size.width), overlap}, options,
      [&](std::span<const ImageView> tiles) { return model.PredictBatch(tiles, options); });
}

}  // namespace

absl::StatusOr<std::vector<Results>> Predictor::Predict(std::span<const ImageView> images) const {
  if (!detector && !tile_overlap && images.size() > 1) return model.PredictBatch(images, options);
  std::vector<Results> results;
  for (const ImageView& image : images) {
    if (detector) {
      LY_ASSIGN_OR_RETURN(results.emplace_back(), PredictBehind(*detector, model, image, options));
    } else if (tile_overlap) {
      LY_ASSIGN_OR_RETURN(results.emplace_back(),
                          PredictOnTiles(model, options, *tile_overlap, image));
    } else {
      LY_ASSIGN_OR_RETURN(results.emplace_back(), model.Predict(image, options));
    }
  }
  return results;
}

}  // namespace libreyolo
