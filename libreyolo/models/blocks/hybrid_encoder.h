// The neck of RT-DETR and its successors: attention on the coarsest map, then two pyramids.
#ifndef LIBREYOLO_MODELS_BLOCKS_HYBRID_ENCODER_H_
#define LIBREYOLO_MODELS_BLOCKS_HYBRID_ENCODER_H_

#include <vector>

#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

// The modules "conv" and "norm", and in the second also "act".
graph::Value ConvNorm(const graph::Scope& s, graph::Value x, int width,
                      const graph::ConvLayerOptions& options = {}, bool frozen_norm = false);
graph::Value ConvNormSilu(const graph::Scope& s, graph::Value x, int width,
                          const graph::ConvLayerOptions& options = {});

// ConvNorm, unless `x` has that width already.
graph::Value ProjectIfNeeded(const graph::Scope& s, graph::Value x, int width);

struct HybridEncoderOptions {
  // Each generation changed the block that merges two levels.
  enum class Block {
    kCsp,            // RT-DETR.
    kElan,           // D-FINE.
    kSplitElan,      // DEIMv2: one convolution opens each CSP block, and levels are summed.
    kShallowElan,    // The same, with no convolution after each CSP block.
    kActivatedElan,  // OV-DEIM: that, with a projection of each map, and activations between
                     // levels.
  } block;
  int width;
  int inner;  // The width inside a block.
  int depth;  // Its re-parameterised convolutions in a row.
  int feed_forward = 0;
  graph::Activation activation = graph::Activation::kGelu;  // The feed-forward activation.
  bool identity = false;  // A normed copy of the input joins each re-parameterised convolution.
};

graph::Value MergeBlock(const graph::Scope& s, graph::Value x, const HybridEncoderOptions& options);

// `maps` go from fine to coarse, as do the results.
std::vector<graph::Value> HybridEncoder(const graph::Scope& s, std::vector<graph::Value> maps,
                                        const HybridEncoderOptions& options);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_HYBRID_ENCODER_H_
