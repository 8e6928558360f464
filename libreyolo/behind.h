// Running a model of one person or face on each that a detector finds.
#ifndef LIBREYOLO_BEHIND_H_
#define LIBREYOLO_BEHIND_H_

#include "absl/status/statusor.h"
#include "libreyolo/model.h"

namespace libreyolo {

bool LooksAtRegions(const Model& model);

// Of the detector's classes, uses the one named "person" for a pose or "face" for a gaze, or its
// only one. `options.conf` applies to the detector too.
absl::StatusOr<Results> PredictBehind(const Model& detector, const Model& model,
                                      const ImageView& image, PredictOptions options = {});

}  // namespace libreyolo

#endif  // LIBREYOLO_BEHIND_H_
