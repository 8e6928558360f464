// The mask of each query, as RF-DETR and EdgeCrafter make it.
#ifndef LIBREYOLO_MODELS_BLOCKS_MASKS_H_
#define LIBREYOLO_MODELS_BLOCKS_MASKS_H_

#include <string>
#include <vector>
#include "libreyolo/models/family.h"

namespace libreyolo::models {

// Each query's product with each pixel, as [batch, queries, height, width].
graph::Value MaskProducts(graph::Value queries, graph::Value map);

// Mask logits of the size of `map`. Of its `blocks`, the first `applied` run.
graph::Value MaskHead(const graph::Scope& s, graph::Value map, graph::Value queries, int blocks,
                      int applied);

// For training: the outputs "mask_queries." and "mask_map." of a stage. The loss multiplies them
// only where it needs to.
void AddMaskFactors(const std::string& stage, graph::Value queries, graph::Value map);
// MaskHead in training. Adds the factors of each layer and of the proposals, and "mask_bias".
void TrainMaskHead(const graph::Scope& s, graph::Value map, const std::vector<graph::Value>& layers,
                   graph::Value proposals);

// A Completion, for logits in the third output.
void AddMask(const RawOutputs& raw, int query, Detection& detection, Results& results);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_MASKS_H_
