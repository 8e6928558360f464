// DINOv2-small, with the names that transformers gives it.
#ifndef LIBREYOLO_MODELS_BLOCKS_DINOV2_H_
#define LIBREYOLO_MODELS_BLOCKS_DINOV2_H_

#include <vector>

#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

// The class token, as [batch, features]. `antialias` is about resizing the position table.
graph::Value DinoV2ClsToken(const graph::Scope& s, graph::Value images, bool antialias);

// As RF-DETR uses it: most layers attend only within a quarter of the image.
// `table_side` is the side of the stored position table. Returns every third layer's patches, as
// feature maps at stride 16.
std::vector<graph::Value> WindowedDinoV2(const graph::Scope& s, graph::Value images, int table_side,
                                         int patch, int windows_across);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_DINOV2_H_
