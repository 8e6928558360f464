// Composite operators in terms of simpler ones, for back ends and formats that lack them.
#ifndef LIBREYOLO_GRAPH_DECOMPOSE_H_
#define LIBREYOLO_GRAPH_DECOMPOSE_H_

#include <span>
#include <string>

#include "libreyolo/graph/graph.h"

namespace libreyolo::graph {

// These are the `decompose` functions of the operator table.
Value AttentionAsProducts(const Node& node, std::span<const Value> inputs);
Value DeformAsGridSamples(const Node& node, std::span<const Value> inputs);

// The steps of attention. Queries, keys and values are [batch, tokens, heads, depth].
Value KeysByFeature(Value keys);
Value ValuesByHead(Value values);
Value AttentionScores(Value query, Value keys_by_feature);
Value WeightedValues(Value scores, Value values_by_head, const std::string& name);

}  // namespace libreyolo::graph

#endif  // LIBREYOLO_GRAPH_DECOMPOSE_H_
