// The backbone of the larger DEIMv2 models: a vision transformer with rotary positions, and a few
// convolutions that add fine detail.
#ifndef LIBREYOLO_MODELS_BLOCKS_VIT_BACKBONE_H_
#define LIBREYOLO_MODELS_BLOCKS_VIT_BACKBONE_H_

#include <vector>

#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

struct VitBackboneOptions {
  enum class Kind {
    kDistilled,
    kDinoV3,  // Storage tokens, layer scales and a final norm.
    kDinoV3Swiglu,
  } kind = Kind::kDistilled;
  int width = 0;
  int detail = 16;  // The width of the first convolution.
};

// Returns maps of `out_width` channels at strides 8, 16 and 32.
std::vector<graph::Value> VitBackbone(const graph::Scope& s, graph::Value images,
                                      const VitBackboneOptions& options, int out_width);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_VIT_BACKBONE_H_
