// ResNet backbones of depth 18, 34, 50 or 101. They return each stage's output, from stride 4 on.
#ifndef LIBREYOLO_MODELS_BLOCKS_RESNET_H_
#define LIBREYOLO_MODELS_BLOCKS_RESNET_H_

#include <vector>

#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

// Variant D: a stem of three small filters, which is not trained, and pooling in the shortcuts.
std::vector<graph::Value> ResNetD(const graph::Scope& s, graph::Value images, int depth,
                                  bool frozen_norms);

// As in torchvision, with frozen norms and a depth of 50 or more. If `dilated`, the last stage
// keeps its resolution and spreads its filters instead.
std::vector<graph::Value> ResNet(const graph::Scope& s, graph::Value images, int depth,
                                 bool dilated);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_RESNET_H_
