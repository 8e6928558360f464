#include "libreyolo/models/family.h"

#include <utility>

namespace libreyolo::models {
namespace {

struct OnePass {
  absl::Status operator()(Runner& runner, const ImageView& image, const PredictOptions& options,
                          Results& results) const {
    Placement placement;
    const auto fill = [&](float* input) {
      placement = Preprocess(image, runner.preprocessing, runner.imgsz, input, runner.pool);
    };
    return runner.Run(0, runner.imgsz, fill, [&](std::span<const View> outputs) {
      return decode({outputs, placement, runner.imgsz, image.size(), runner.pool}, options,
                    results);
    });
  }

  DecodeFunction decode;
};

}  // namespace

PredictFunction SinglePass(DecodeFunction decode) { return OnePass{std::move(decode)}; }

bool IsSinglePass(const PredictFunction& predict) { return predict.target<OnePass>() != nullptr; }

}  // namespace libreyolo::models
