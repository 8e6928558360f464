// Around HRNet: from a person's box to its input, and from its heat maps to keypoints.
#ifndef LIBREYOLO_MODELS_HRNET_PEOPLE_H_
#define LIBREYOLO_MODELS_HRNET_PEOPLE_H_

#include "absl/status/status.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models::hrnet {

absl::Status FindPoses(Runner& runner, const ImageView& image, const PredictOptions& options,
                       Results& results);

}  // namespace libreyolo::models::hrnet

#endif  // LIBREYOLO_MODELS_HRNET_PEOPLE_H_
