// ResNet backbones of depth 18, 34, 50, 101 or 152. They return each stage's output, from stride 4
// on.
#ifndef LIBREYOLO_MODELS_BLOCKS_RESNET_H_
#define LIBREYOLO_MODELS_BLOCKS_RESNET_H_

#include <vector>

#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

// Variant D: a stem of three small filters, which is not trained, and pooling in the shortcuts.
std::vector<graph::Value> ResNetD(const graph::Scope& s, graph::Value images, int depth,
                                  bool frozen_norms);

// As in torchvision. If `dilated`, the last stage keeps its resolution and spreads its filters
// instead.
std::vector<graph::Value> ResNet(const graph::Scope& s, graph::Value images, int depth,
                                 bool dilated = false, bool frozen_norms = true);

struct ResidualOptions {
  bool bottleneck = false, frozen_norms = false;
  int stride = 1, dilation = 1;
};
// One of its blocks. A bottleneck gives four times `width` channels.
graph::Value ResidualBlock(const graph::Scope& s, graph::Value x, int width,
                           const ResidualOptions& options = {});

// The depth of the torchvision ResNet that has these tensors, or 0.
int ResNetDepth(const StateDict& tensors);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_RESNET_H_
