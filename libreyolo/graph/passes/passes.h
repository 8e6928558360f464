// Rewrites of an inference graph that keep its results up to rounding. They touch no weight data:
// new weights are constant nodes over the old parameters. Each also drops unused nodes.
#ifndef LIBREYOLO_GRAPH_PASSES_PASSES_H_
#define LIBREYOLO_GRAPH_PASSES_PASSES_H_

#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

// FoldBatchNorm and then MergeParallelBranches: what every inference back end and exporter wants.
Graph FoldForInference(const Graph& graph);

// Moves each BatchNorm into the convolution before it, or else into a multiplication and a sum.
Graph FoldBatchNorm(const Graph& graph);

// Turns the sum of a convolution and a 1x1 convolution of the same input into one convolution.
Graph MergeParallelBranches(const Graph& graph);

// Turns convolutions that differ only in their weights, with their activations, into slices of one.
Graph MergeSiblingConvs(const Graph& graph);

// Splits a 1x1 convolution of a concatenation with an upsampled part, so that this part is
// convolved while it is small, and upsampled after.
Graph ConvolveBeforeUpsampling(const Graph& graph);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_PASSES_PASSES_H_
