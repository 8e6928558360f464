// PP-OCR's backbones. For pages they give four maps, from stride 4 on. For lines they keep more
// of the width than of the height, and the last map is one pixel high.
#ifndef LIBREYOLO_MODELS_PPOCR_BACKBONES_H_
#define LIBREYOLO_MODELS_PPOCR_BACKBONES_H_

#include <vector>

#include "libreyolo/graph/layers.h"

namespace libreyolo::models::ppocr {

std::vector<graph::Value> LcNet(const graph::Scope& s, graph::Value images, bool lines);
std::vector<graph::Value> PaddleHgNet(const graph::Scope& s, graph::Value images, bool lines);

// Scales each channel by a gate made of all channels' means. The gate is `slope` * x + 0.5,
// clipped.
graph::Value ChannelGate(const graph::Scope& s, graph::Value x, float slope);

}  // namespace libreyolo::models::ppocr

#endif  // LIBREYOLO_MODELS_PPOCR_BACKBONES_H_
