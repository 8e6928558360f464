// EdgeCrafter's decoder for poses, in which each keypoint of each query is a token.
#ifndef LIBREYOLO_MODELS_EC_POSE_H_
#define LIBREYOLO_MODELS_EC_POSE_H_

#include <vector>

#include "absl/status/status.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models::ec {

void PoseDecoder(const graph::Scope& s, const std::vector<graph::Value>& maps, int layers,
                 int feed_forward);
absl::Status DecodePoses(const RawOutputs& raw, const PredictOptions& options, Results& results);

}  // namespace libreyolo::models::ec

#endif  // LIBREYOLO_MODELS_EC_POSE_H_
