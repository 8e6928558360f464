// The transformer of Deformable DETR, which DINO shares.
#ifndef LIBREYOLO_MODELS_BLOCKS_DEFORMABLE_H_
#define LIBREYOLO_MODELS_BLOCKS_DEFORMABLE_H_

#include <vector>

#include <utility>
#include "libreyolo/models/blocks/queries.h"

namespace libreyolo::models {

struct EncoderOptions {
  int levels, feed_forward;
  // The sine embedding's offset within a pixel, and its longest wavelength.
  double offset, temperature;
};

// Projects the backbone's maps and adds coarser levels. Also gives each token's position embedding.
std::pair<Memory, graph::Value> ProjectLevels(const graph::Scope& s, graph::Value by_level,
                                              const std::vector<graph::Value>& maps,
                                              const EncoderOptions& options);

// Deformable attention with four points on each level.
graph::Value Sampled(const graph::Scope& s, graph::Value queries, graph::Value places,
                     const Memory& memory);

// ProjectLevels, and the six layers.
Memory DeformableEncoder(const graph::Scope& s, const std::vector<graph::Value>& maps,
                         const EncoderOptions& options);

// `places` are boxes or points.
graph::Value DeformableDecoderLayer(const graph::Scope& s, graph::Value x, graph::Value positions,
                                    graph::Value places, const Memory& memory, int feed_forward);

// The tokens from which the first boxes are chosen.
graph::Value Candidates(const graph::Scope& s, const Memory& memory, const Anchors& anchors);

inline constexpr int kDeformableWidth = 256, kDeformableLayers = 6;

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_DEFORMABLE_H_
