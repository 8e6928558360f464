// The decoder of D-FINE and its successors. Each layer refines, for each side of each box, a
// distribution over distances.
#ifndef LIBREYOLO_MODELS_BLOCKS_DISTRIBUTION_DECODER_H_
#define LIBREYOLO_MODELS_BLOCKS_DISTRIBUTION_DECODER_H_

#include <vector>

#include "libreyolo/graph/layers.h"
#include "libreyolo/models/blocks/denoising.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models {

struct DistributionDecoderOptions {
  int classes, width, feed_forward, layers;
  std::vector<int> points;  // For each level.
  graph::Activation activation;
  int queries = 300;
  float reg_scale = 4;  // The larger, the finer the distances.
  // DEIMv2: RMS norms, SwiGLU, one position embedding for all layers, and no projection of queries.
  bool light = false;
  bool tiny = false;  // No gate, and one box head for all layers.
  DenoisingShape denoising;
  bool edge = false;  // EdgeCrafter: the last two of what `light` lists.
};

inline constexpr int kDistanceBins = 33;
// The distance that each bin stands for, as [1, kDistanceBins], from "up" and "reg_scale".
graph::Value DeclareBinDistances(const graph::Scope& s, float reg_scale);

// A learned mix of `x` and `seen`, before its norm.
graph::Value Gated(const graph::Scope& s, graph::Value x, graph::Value seen);

// Adds the graph's outputs. For training these are the bins' "distances", and "logits.", "boxes."
// and for layers "bins.", each followed by "encoder", "first" or the number of a layer.
// Returns the queries after each layer.
std::vector<graph::Value> DistributionDecoder(const graph::Scope& s, std::vector<graph::Value> maps,
                                              const DistributionDecoderOptions& options);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_DISTRIBUTION_DECODER_H_
