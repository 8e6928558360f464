// The parts of a transformer. Tokens are [batch, tokens, features].
#ifndef LIBREYOLO_MODELS_BLOCKS_TRANSFORMER_H_
#define LIBREYOLO_MODELS_BLOCKS_TRANSFORMER_H_

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include <array>
#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

// Between a feature map and its pixels as tokens, row by row.
graph::Value Tokens(graph::Value map);
graph::Value FeatureMapOf(graph::Value tokens, int height, int width);

// A [1, tokens, features] constant, once for each image that `like` has.
graph::Value ForEachImage(graph::Value constant, graph::Value like);

// Between tokens and runs of `count` of them, each as an image of its own.
graph::Value InGroups(graph::Value tokens, int count);
graph::Value Ungrouped(graph::Value groups);

graph::Value SplitHeads(graph::Value tokens, int heads);
graph::Value JoinHeads(graph::Value heads);

// Dropout does nothing at inference, but its modules are declared like any other.
void DeclareDropouts(const graph::Scope& s, std::initializer_list<std::string_view> names);

struct MlpOptions {
  graph::Activation activation = graph::Activation::kRelu;
  bool activation_is_module = true;
};

// Linear layers of these widths, with the activation between them.
graph::Value Mlp(const graph::Scope& s, graph::Value x, const std::vector<int>& widths,
                 MlpOptions options = {});

// PyTorch's MultiheadAttention. The mask, [queries, keys], is added to the scores.
graph::Value MultiheadAttention(const graph::Scope& s, graph::Value query, graph::Value key,
                                graph::Value value, int heads = 8,
                                std::optional<graph::Value> mask = {},
                                graph::AttentionOptions options = {});

struct ProjectedOptions {
  int heads;
  bool fused = true;
  int width = 0;  // Inside, if it is not the queries'.
  std::array<std::string_view, 4> names = {"q_proj", "k_proj", "v_proj", "out_proj"};
};
// Attention between four linear layers. The mask is a term of graph::Attention.
graph::Value ProjectedAttention(const graph::Scope& s, graph::Value query, graph::Value key,
                                graph::Value value, const ProjectedOptions& options,
                                std::optional<graph::Value> mask = {});

// Each token over its length plus `eps`.
graph::Value UnitLength(graph::Value x, float eps = 1e-12f);
// The product of each token of `a` with each of `b`, as [batch, a's, b's].
graph::Value Products(graph::Value a, graph::Value b);

// x + self-attention, in which `positions` are added to the queries and keys only.
graph::Value AddSelfAttention(const graph::Scope& s, graph::Value x, graph::Value positions,
                              std::optional<graph::Value> mask = {});

// x + linear2(activation(linear1(x))).
graph::Value AddFeedForward(const graph::Scope& s, graph::Value x, int width, MlpOptions options);

// Self-attention and a feed-forward network, each followed by its norm.
graph::Value EncoderLayer(const graph::Scope& s, graph::Value x, graph::Value positions, int width,
                          MlpOptions options);

// Turns each feature, a fraction of a turn, into `width` alternating sines and cosines.
graph::Value SineEmbedding(graph::Value fractions, int width);

// The same for points or boxes, with y before x.
graph::Value PlaceEmbedding(graph::Value places, int width);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_TRANSFORMER_H_
