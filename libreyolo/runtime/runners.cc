#include "libreyolo/runtime/runners.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/base/status.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/tasks/distance.h"

namespace libreyolo {

absl::Status SessionRunner::Run(int network, ImageSize input, Fill fill, Read read) {
  speed_.preprocess_ms += watch_.LapMs();
  return model_.Use(network, input, [&](Session& session) {
    watch_.LapMs();  // Planning belongs to no stage.
    fill(session.inputs()[0].floats());
    speed_.preprocess_ms += watch_.LapMs();
    LY_RETURN_IF_ERROR(session.Run(pool, {}));
    speed_.forward_ms += watch_.LapMs();
    const absl::Status status = read(session.FloatOutputs());
    speed_.postprocess_ms += watch_.LapMs();
    return status;
  });
}

absl::Status ComparingRunner::Run(int network, ImageSize input, Fill fill, Read read) {
  std::vector<Tensor> others;
  LY_RETURN_IF_ERROR(
      SessionRunner(other_, imgsz).Run(network, input, fill, [&](std::span<const View> outputs) {
        for (const View& output : outputs) others.push_back(CopyOf(output));
        return absl::OkStatus();
      }));
  return SessionRunner(reference_, imgsz)
      .Run(network, input, fill, [&](std::span<const View> outputs) {
        if (outputs.size() != others.size()) largest_error_ = INFINITY;
        for (size_t i = 0; i < std::min(outputs.size(), others.size()); ++i) {
          const Tensor want = CopyOf(outputs[i]);
          // An export with a fixed batch gives the same image in each place.
          const std::span<const float> got =
              others[i].floats().first(std::min(others[i].size(), want.size()));
          largest_error_ = std::max(largest_error_, RelativeError(want.floats(), got));
        }
        return read(outputs);
      });
}

ImageView TrialView(const ModelParts& model, const ImageView& image, ImageSize input) {
  if (!model.definition.keeps_resolution) return image;
  const ImageSize size = {std::min(image.height, input.height), std::min(image.width, input.width)};
  return Crop(image, (image.width - size.width) / 2, (image.height - size.height) / 2, size);
}

}  // namespace libreyolo
