// Attention with rotary positions, and heads of depth 64.
#ifndef LIBREYOLO_MODELS_BLOCKS_ROTARY_H_
#define LIBREYOLO_MODELS_BLOCKS_ROTARY_H_

#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

// Turns each pair of a head's features, taken from its two halves, by an angle for each token.
struct Rotation {
  graph::Value operator()(graph::Value heads) const;
  graph::Value sines, cosines;  // [1, tokens, 1, 32]
};

// The `prefix` tokens before the patches are not turned.
Rotation PatchRotation(const graph::Scope& s, int prefix, int rows, int columns);

// In DINOv3's form, if `dino`.
graph::Value RotaryAttention(const graph::Scope& s, graph::Value x, const Rotation& rotate,
                             bool dino);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_ROTARY_H_
