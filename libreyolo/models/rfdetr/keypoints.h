// RF-DETR's keypoints: tokens beside each query, in slots that each class has its own of.
#ifndef LIBREYOLO_MODELS_RFDETR_KEYPOINTS_H_
#define LIBREYOLO_MODELS_RFDETR_KEYPOINTS_H_

#include <vector>

#include "absl/status/status.h"
#include "libreyolo/models/blocks/proposals.h"

namespace libreyolo::models::rfdetr {

// By column of the class head. A first column without any is the background.
std::vector<int> KeypointCounts(const Config& config);
void InferKeypointCounts(const Checkpoint& checkpoint, Config& config);

// Runs the decoder's layers, and adds the outputs. The keypoints look at `own_memory`.
void KeypointDecoder(const graph::Scope& s, ProposedQueries queries, const Memory& memory,
                     const Memory& own_memory, const ProposalOptions& options,
                     const std::vector<int>& counts);

absl::Status DecodeKeypoints(const std::vector<int>& counts, int most, const RawOutputs& raw,
                             const PredictOptions& options, Results& results);

}  // namespace libreyolo::models::rfdetr

#endif  // LIBREYOLO_MODELS_RFDETR_KEYPOINTS_H_
