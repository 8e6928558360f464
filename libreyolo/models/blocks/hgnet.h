// The HGNetV2 backbone.
#ifndef LIBREYOLO_MODELS_BLOCKS_HGNET_H_
#define LIBREYOLO_MODELS_BLOCKS_HGNET_H_

#include <string_view>
#include <vector>

#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

// With DEIMv2's published weights, the stem is what suffers most from int8.
inline constexpr char kHgNetStem[] = "backbone.stem.";

struct HgNetOptions {
  std::string_view name;  // Atto, Femto, Pico, B0, B2, B4 or B5.
  bool affine = false;    // A learned scale and shift follow each activation.
  bool frozen_stem = false, frozen_norms = false;
  bool paddle_names = false;  // As in RT-DETR's checkpoints.
};

// Returns each stage's output. The first is at stride 4.
std::vector<graph::Value> HgNet(const graph::Scope& s, graph::Value images,
                                const HgNetOptions& options);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_HGNET_H_
