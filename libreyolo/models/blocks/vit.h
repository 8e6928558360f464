// The parts of a vision transformer, with timm's names.
#ifndef LIBREYOLO_MODELS_BLOCKS_VIT_H_
#define LIBREYOLO_MODELS_BLOCKS_VIT_H_

#include <string_view>
#include <vector>

#include "libreyolo/graph/layers.h"
#include "libreyolo/image/resample.h"

namespace libreyolo::models {

// Attention between the three thirds of each token's features.
graph::Value PackedQkvAttention(graph::Value thirds, int heads,
                                graph::AttentionOptions options = {});
// fc2(act(fc1(x))), whose hidden layer is `ratio` times as wide.
graph::Value TwoLayers(const graph::Scope& s, graph::Value x, int ratio = 4,
                       graph::Activation activation = graph::Activation::kGelu);

struct VitOptions {
  int heads;
  float eps = 1e-6f;
  int ratio = 4;
  graph::Activation activation = graph::Activation::kGelu;
  bool layer_scales = false, swiglu = false;
  std::string_view attention = "attn";
};
graph::Value VitBlock(const graph::Scope& s, graph::Value x, const VitOptions& options);

// Exchanges the two middle axes of `x` seen as [a, b, c, rest]. That takes rows of patches into
// windows, and back.
graph::Value Regroup(graph::Value x, graph::Dim a, int b, int c, int rest,
                     const graph::Dims& result);

// Resamples [1, side * side, features] to [1, rows * columns, features].
graph::Value ResampledTable(graph::Value table, int side, const Taps& rows, const Taps& columns);

// DINOv2 at patch 14, of width 384, 768, 1024 or 1536. Gives the normed patches after `layers`.
std::vector<graph::Value> DinoV2(const graph::Scope& s, graph::Value images, int width,
                                 const std::vector<int>& layers);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_VIT_H_
