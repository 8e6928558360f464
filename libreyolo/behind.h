// Top-down inference: runs a pose or gaze model on each person or face that a detector finds.
#ifndef LIBREYOLO_BEHIND_H_
#define LIBREYOLO_BEHIND_H_

#include "absl/status/statusor.h"
#include "libreyolo/model.h"

namespace libreyolo {

// Whether the model is top-down, so that it takes PredictOptions::regions.
bool LooksAtRegions(const Model& model);

// Runs `detector` on the image, then `model` on each detection. It uses the detector's class named
// "person" for a pose or "face" for a gaze, or the detector's only class. `options.conf` applies to
// the detector too. Thread-safe. Fails as Model::Predict does, and with InvalidArgument if the
// detector has no such class.
absl::StatusOr<Results> PredictBehind(const Model& detector, const Model& model,
                                      const ImageView& image, PredictOptions options = {});

}  // namespace libreyolo

#endif  // LIBREYOLO_BEHIND_H_
