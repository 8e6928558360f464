// The decoder of D-FINE and its successors. Each layer refines, for each side of each box, a
// distribution over distances.
#ifndef LIBREYOLO_MODELS_BLOCKS_DISTRIBUTION_DECODER_H_
#define LIBREYOLO_MODELS_BLOCKS_DISTRIBUTION_DECODER_H_

#include <vector>

#include "libreyolo/graph/layers.h"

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
};

// Adds the graph's outputs.
void DistributionDecoder(const graph::Scope& s, std::vector<graph::Value> maps,
                         const DistributionDecoderOptions& options);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_DISTRIBUTION_DECODER_H_
