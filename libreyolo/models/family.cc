#include "libreyolo/models/family.h"

#include <utility>

namespace libreyolo::models {

PredictFunction SinglePass(DecodeFunction decode) {
  return [decode = std::move(decode)](Runner& runner, const ImageView& image,
                                      const PredictOptions& options, Results& results) {
    Placement placement;
    const auto fill = [&](float* input) {
      placement = Preprocess(image, runner.preprocessing, runner.imgsz, input, runner.pool);
    };
    return runner.Run(0, runner.imgsz, fill, [&](std::span<const View> outputs) {
      return decode({outputs, placement, runner.imgsz, image.size(), runner.pool}, options,
                    results);
    });
  };
}

}  // namespace libreyolo::models
