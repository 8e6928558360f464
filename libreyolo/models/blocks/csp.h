// The convolution blocks of the YOLO families.
#ifndef LIBREYOLO_MODELS_BLOCKS_CSP_H_
#define LIBREYOLO_MODELS_BLOCKS_CSP_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

graph::Value ConvBn(const graph::Scope& s, graph::Value x, int width,
                    const graph::ConvLayerOptions& options = {});
graph::Value ConvBnSilu(const graph::Scope& s, graph::Value x, int width,
                        const graph::ConvLayerOptions& options = {});

// A cross-stage partial block: half of the channels pass through `depth` bottlenecks. Its three
// convolutions are `prefix` followed by 1, 2 and 3.
graph::Value Csp(const graph::Scope& s, graph::Value x, int width, int depth,
                 std::string_view prefix,
                 absl::FunctionRef<graph::Value(const graph::Scope&, graph::Value)> bottleneck);

struct PyramidNames {
  std::string_view squeeze, pools, join;
};

// Joins half of the channels with their maxima over windows of 5, 9 and 13 pixels.
graph::Value PyramidPool(const graph::Scope& s, graph::Value x, const PyramidNames& names);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_CSP_H_
