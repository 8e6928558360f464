// Finds the nodes that one convolution kernel can compute together. A linear layer is a
// pointwise convolution of one row of pixels.
#ifndef LIBREYOLO_BACKENDS_CPU_FUSION_H_
#define LIBREYOLO_BACKENDS_CPU_FUSION_H_

#include <map>
#include <optional>
#include <vector>

#include "kernels/common/activation.h"
#include "libreyolo/graph/graph.h"
#include "libreyolo/graph/passes/quantize.h"

namespace libreyolo::cpu {

struct ActivatedConv {
  graph::NodeId node;
  kernels::Activation activation = kernels::Activation::kNone;
  std::optional<graph::NodeId> scale, shift;  // Single constants, applied after the activation.
};

// conv(depthwise(concatenation of sources)), with the epilogue of kernels::ConvArgs.
struct FusedConv {
  std::vector<graph::NodeId> sources;
  std::optional<ActivatedConv> depthwise;
  ActivatedConv conv;
  std::optional<graph::NodeId> addend, residual;
  std::optional<graph::Int8Input> int8;  // If it computes in integers.
};

struct Fusion {
  std::map<graph::NodeId, FusedConv> convs;  // By the node whose value each gives.
  std::vector<bool> absorbed;                // By node: its value is never stored.
};

// With `fuse` false, each convolution stands alone.
Fusion FuseConvs(const graph::Graph& graph, bool fuse);

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_FUSION_H_
