// Rewrites of an inference graph that keep its results up to rounding. They touch no weight data:
// new weights are constant nodes over the old parameters. Each also drops unused nodes.
#ifndef LIBREYOLO_GRAPH_PASSES_PASSES_H_
#define LIBREYOLO_GRAPH_PASSES_PASSES_H_

#include "absl/functional/function_ref.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

// FoldBatchNorm, MergeParallelBranches and FoldScales: what every inference back end and exporter
// wants.
Graph FoldForInference(const Graph& graph);

// Folded, and with every composite operator spelled out: what exporters write.
Graph PortableForm(const Graph& graph);

// Moves each BatchNorm into the convolution before it, or else into a multiplication and a sum.
Graph FoldBatchNorm(const Graph& graph);

// Turns sums of convolutions of one input, of that input and of constants for each channel, and
// their products with such constants, into one convolution.
Graph MergeParallelBranches(const Graph& graph);

// Moves a constant factor for each feature into the linear layer before it.
Graph FoldScales(const Graph& graph);

// Spells out attention as two products and a softmax: all of it, or only what is not `fused`.
Graph DecomposeAttention(const Graph& graph, bool also_fused);

// Cuts large attention that is not `fused` into heads and runs of queries, whose scores fit a
// cache.
Graph SplitUnfusedAttention(const Graph& graph);

// Spells out deformable attention as a GridSample of each level and a weighted sum.
Graph DecomposeDeform(const Graph& graph);

// For training: each BatchNorm whose weight is `frozen` uses its stored statistics, and keeps them.
Graph FreezeStatistics(const Graph& graph, absl::FunctionRef<bool(const std::string&)> frozen);
// Each batch then moves every BatchNorm's running statistics by this share of the way.
Graph WithMomentum(const Graph& graph, float momentum);

// Sets the flag of every attention node.
Graph WithFusedAttention(const Graph& graph, bool fused);

// Turns convolutions that differ only in their weights, with their activations, into slices of one.
Graph MergeSiblingConvs(const Graph& graph);

// Turns the linear layers that make one attention's queries, keys and values of one input into
// slices of one.
Graph MergeProjections(const Graph& graph);

// Lets int8 layers that round one input alike share that rounding, which makes them siblings.
Graph MergeEqualRoundings(const Graph& graph);

// Splits a 1x1 convolution of a concatenation with an upsampled part, so that this part is
// convolved while it is small, and upsampled after.
Graph ConvolveBeforeUpsampling(const Graph& graph);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_PASSES_PASSES_H_
