#include "libreyolo/models/blocks/transformer.h"

#include <cmath>
#include <numbers>

namespace libreyolo::models {

using namespace graph;

Value Tokens(Value map) {
  return Permute(Reshape(map, {map.batch(), map.channels(), map.height() * map.width()}),
                 {0, 2, 1});
}

Value FeatureMapOf(Value tokens, int height, int width) {
  return Reshape(Permute(tokens, {0, 2, 1}), {tokens.batch(), tokens.features(), height, width});
}

Value ForEachImage(Value constant, Value like) {
  return Expand(constant, {like.batch(), constant.dim(1), constant.dim(2)});
}

Value InGroups(Value tokens, int count) {
  return Reshape(tokens, {tokens.batch() * (tokens.dim(1) / count), count, tokens.features()});
}

Value Ungrouped(Value groups) {
  return Reshape(groups,
                 {Dim::Batch(), groups.batch().ForBatch(1) * groups.dim(1), groups.features()});
}

Value SplitHeads(Value tokens, int heads) {
  return Reshape(tokens, {tokens.batch(), tokens.dim(1), heads, tokens.features() / heads});
}

Value JoinHeads(Value heads) {
  return Reshape(heads, {heads.batch(), heads.dim(1), heads.dim(2) * heads.dim(3)});
}

void DeclareDropouts(const Scope& s, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) (s / name).DeclareModule("Dropout");
}

Value Mlp(const Scope& s, Value x, const std::vector<int>& widths, MlpOptions options) {
  if (options.activation_is_module) DeclareActivation(s / "act", options.activation);
  for (int i = 0; i < std::ssize(widths); ++i) {
    x = Linear(s / "layers" / i, i == 0 ? x : Activate(x, options.activation), widths[i]);
  }
  return x;
}

Value MultiheadAttention(const Scope& s, Value query, Value key, Value value, int heads,
                         std::optional<Value> mask, AttentionOptions options) {
  const int width = query.features();
  const float bound = std::sqrt(1.5f / static_cast<float>(width));
  const Value weights = s.DeclareParameter("in_proj_weight", {3 * width, width}, {-bound, bound});
  const Value bias = s.DeclareParameter("in_proj_bias", {3 * width}, {});
  const auto project = [&](Value x, int first, int last) {
    return Linear(x, Slice(weights, 0, first * width, last * width),
                  Slice(bias, 0, first * width, last * width))
        .Named(s.name() + ".in_proj");
  };
  const Value both = project(query, 0, 2);
  const bool same = query.id() == key.id();
  const Value values = SplitHeads(project(value, 2, 3), heads),
              keys =
                  SplitHeads(same ? Features(both, width, 2 * width) : project(key, 1, 2), heads),
              queries = SplitHeads(same ? Features(both, 0, width) : project(query, 0, 1), heads);
  std::vector<Value> terms;
  if (mask) terms.push_back(Reshape(*mask, {1, 1, mask->dim(0), mask->dim(1)}));
  const Value mixed = Attention(queries, keys, values, options, terms);
  return Linear(s / "out_proj", JoinHeads(mixed.Named(s.name())), width,
                {.kind = "NonDynamicallyQuantizableLinear"});
}

Value ProjectedAttention(const Scope& s, Value query, Value key, Value value,
                         const ProjectedOptions& options, std::optional<Value> mask) {
  const auto heads = [&](int i, Value x) {
    return SplitHeads(
        Linear(s / options.names[i], x, options.width ? options.width : query.features()),
        options.heads);
  };
  const Value queries = heads(0, query), keys = heads(1, key), values = heads(2, value);
  const Value mixed = Attention(queries, keys, values, {options.fused},
                                mask ? std::vector{*mask} : std::vector<Value>());
  return Linear(s / options.names[3], JoinHeads(mixed.Named(s.name())), query.features());
}

Value UnitLength(Value x, float eps) { return x / (Sqrt(RowSum(x * x)) + eps); }

Value Products(Value a, Value b) {
  const auto one_head = [](Value x) { return Reshape(x, {x.batch(), 1, x.dim(1), x.dim(2)}); };
  return Reshape(MatMul(one_head(a), Permute(one_head(b), {0, 1, 3, 2})),
                 {a.batch(), a.dim(1), b.dim(1)});
}

Value AddSelfAttention(const Scope& s, Value x, Value positions, std::optional<Value> mask) {
  const Value placed = x + positions;
  return x + MultiheadAttention(s / "self_attn", placed, placed, x, 8, mask);
}

Value AddFeedForward(const Scope& s, Value x, int width, MlpOptions options) {
  if (options.activation_is_module) DeclareActivation(s / "activation", options.activation);
  return x + Linear(s / "linear2", Activate(Linear(s / "linear1", x, width), options.activation),
                    x.features());
}

Value EncoderLayer(const Scope& s, Value x, Value positions, int width, MlpOptions options) {
  DeclareDropouts(s, {"dropout", "dropout1", "dropout2"});
  x = LayerNorm(s / "norm1", AddSelfAttention(s, x, positions));
  return LayerNorm(s / "norm2", AddFeedForward(s, x, width, options));
}

Value SineEmbedding(Value fractions, int width) {
  constexpr double kPi = std::numbers::pi;
  Graph& graph = fractions.graph();
  const Value rates = Table(graph, {width}, [&](int i) {
    return 2 * kPi / std::pow(1e4, (i - i % 2) / static_cast<double>(width));
  });
  const Value phases = Table(graph, {width}, [](int i) { return i % 2 * kPi / 2; });
  const Dims& dims = fractions.dims();
  const Value waves = Sin(Reshape(fractions, {dims[0], dims[1] * dims[2], 1}) * rates + phases);
  return Reshape(waves, {dims[0], dims[1], dims[2] * width});
}

Value PlaceEmbedding(Value places, int width) {
  std::vector<Value> y_first = {Features(places, 1, 2), Features(places, 0, 1)};
  if (places.features() > 2) y_first.push_back(Features(places, 2, 4));
  return SineEmbedding(Concat(y_first, 2), width);
}

}  // namespace libreyolo::models
