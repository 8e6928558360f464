// What detectors with a prediction for each cell of a few feature maps share.
#ifndef LIBREYOLO_MODELS_BLOCKS_DENSE_HEAD_H_
#define LIBREYOLO_MODELS_BLOCKS_DENSE_HEAD_H_

#include <vector>

#include "libreyolo/graph/graph.h"
#include "libreyolo/models/family.h"
#include "libreyolo/tasks/detect/decode.h"

namespace libreyolo::models {

// The column and row of each cell of `map`, plus `offset`, as [1, 2, height, width].
graph::Value CellPositions(graph::Value map, float offset);

// Joins the cells of all `maps` into [batch, channels, anchors].
graph::Value JoinLevels(const std::vector<graph::Value>& maps);

// Makes each of `maps` an output of its graph, as training wants them.
void AddLevelOutputs(const std::vector<graph::Value>& maps);

// Decodes the first output, whose axes are the batch, then anchors and channels in either order.
absl::Status DecodeAnchors(AnchorOutput anchors, const RawOutputs& raw,
                           const PredictOptions& options, Results& results);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_DENSE_HEAD_H_
