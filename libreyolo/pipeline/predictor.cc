#include "libreyolo/pipeline/predictor.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/behind.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/tasks/detect/tiles.h"

namespace libreyolo {
namespace {

absl::StatusOr<Results> PredictOnTiles(const Predictor& predictor, const ImageView& image) {
  const Model& model = predictor.model;
  const double overlap = *predictor.tile_overlap;
  if (!(overlap >= 0 && overlap <= 0.9)) return Invalid("overlap_ratio must be 0 to 0.9");
  if (TaskIdOf(model.info().task) != TaskId::kDetect) return Invalid("tiling is for detectors");
  LY_ASSIGN_OR_RETURN(const ImageSize size, model.InputSize(predictor.options));
  const auto predict =
      [&](std::span<const ImageView> tiles) -> absl::StatusOr<std::vector<Results>> {
    std::vector<Results> all;
    while (all.size() < tiles.size()) {
      if (predictor.stop && *predictor.stop) return absl::CancelledError("it was stopped.");
      const size_t count = std::min<size_t>(2 * model.info().threads, tiles.size() - all.size());
      LY_ASSIGN_OR_RETURN(std::vector<Results> some,
                          model.PredictBatch(tiles.subspan(all.size(), count), predictor.options));
      std::ranges::move(some, std::back_inserter(all));
    }
    return all;
  };
  return PredictTiled(Image::CopyOf(image), {std::max(size.height, size.width), overlap},
                      predictor.options, predict);
}

absl::StatusOr<std::vector<Results>> PredictEach(const Predictor& predictor,
                                                 std::span<const ImageView> images) {
  const auto& [model, options, tile_overlap, detector, stop] = predictor;
  if (!detector && !tile_overlap && images.size() > 1) return model.PredictBatch(images, options);
  std::vector<Results> results;
  for (const ImageView& image : images) {
    if (detector) {
      LY_ASSIGN_OR_RETURN(results.emplace_back(), PredictBehind(*detector, model, image, options));
    } else if (tile_overlap) {
      LY_ASSIGN_OR_RETURN(results.emplace_back(), PredictOnTiles(predictor, image));
    } else {
      LY_ASSIGN_OR_RETURN(results.emplace_back(), model.Predict(image, options));
    }
  }
  return results;
}

}  // namespace

absl::StatusOr<std::vector<Results>> Predictor::Predict(std::span<const ImageView> images) const {
  LY_ASSIGN_OR_RETURN(std::vector<Results> results, PredictEach(*this, images));
  const auto is_full = [&](const Results& one) {
    return std::ssize(one.detections) == options.max_det;
  };
  if (options.max_det == PredictOptions().max_det && std::ranges::any_of(results, is_full)) {
    WarnOnce("", absl::StrCat("An image reached the limit of ", options.max_det,
                              " detections, so objects may be missing. Raise max_det or conf."));
  }
  return results;
}

}  // namespace libreyolo
