#include "libreyolo/models/rfdetr/dinov2.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {
namespace {

using namespace graph;

constexpr int kWidth = 384, kHeads = 6, kPatch = 16, kLayers = 12;
constexpr int kWindows = 4;  // Two by two.
constexpr float kEps = 1e-6f;

// The [to, from] matrix of antialiased bicubic resampling.
Value CubicWeights(Graph& graph, int from, int to) {
  const double scale = static_cast<double>(from) / to;
  const auto weight = [&](int target, int source) {
    const double x = std::abs(source + 0.5 - (target + 0.5) * scale) / std::max(scale, 1.0);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
  };
  std::vector<double> sums(to);
  for (int i = 0; i < to * from; ++i) sums[i / from] += weight(i / from, i % from);
  return Table(graph, {to, from},
               [&](int i) { return weight(i / from, i % from) / sums[i / from]; });
}

// Resamples [1, side * side, kWidth] to [1, rows * columns, kWidth].
Value Resampled(Value table, int side, int rows, int columns) {
  if (rows == side && columns == side) return table;
  table = Permute(Reshape(table, {side, side, kWidth}), {2, 0, 1});
  for (const int length : {columns, rows}) {
    table =
        Permute(Linear(table, CubicWeights(table.graph(), side, length), std::nullopt), {0, 2, 1});
  }
  return Reshape(Permute(table, {1, 2, 0}), {1, rows * columns, kWidth});
}

// Exchanges the two middle axes of `x` seen as [a, b, c, rest]. That takes rows of patches into
// windows, and back.
Value Regroup(Value x, Dim a, int b, int c, int rest, const Dims& result) {
  return Reshape(Permute(Reshape(x, {a, b, c, rest, 1}), {0, 2, 1, 3, 4}), result);
}

Value Layer(const Scope& s, Value x, bool windowed) {
  const auto scaled = [&](const char* name, Value branch) {
    (s / name).DeclareModule("Dinov2WithRegistersLayerScale");
    return branch * (s / name).DeclareParameter("lambda1", {kWidth}, Initializer::Constant(1));
  };
  DeclareDropouts(s, {"attention.attention.dropout", "attention.output.dropout"});
  (s / "drop_path").DeclareModule("Identity");
  (s / "mlp.activation").DeclareModule("GELUActivation");
  const Value normed = LayerNorm(s / "norm1", x, kEps);
  const int groups = windowed ? kWindows : 1;
  const auto heads = [&](const char* name) {
    return Reshape(Linear(s / "attention.attention" / name, normed, kWidth),
                   {x.batch() * groups, x.dim(1) / groups, kHeads, kWidth / kHeads});
  };
  const Value query = heads("query"), key = heads("key"), value = heads("value");
  const Value mixed =
      Reshape(Attention(query, key, value).Named(s.name() + ".attention"), x.dims());
  x = x + scaled("layer_scale1", Linear(s / "attention.output.dense", mixed, kWidth));
  const Value hidden = Gelu(Linear(s / "mlp.fc1", LayerNorm(s / "norm2", x, kEps), 4 * kWidth));
  return x + scaled("layer_scale2", Linear(s / "mlp.fc2", hidden, kWidth));
}

}  // namespace

std::vector<Value> WindowedDinoV2(const Scope& s, Value images, int table_side) {
  const Scope embeddings = s / "embeddings";
  const Initializer small = {-0.03f, 0.03f};
  DeclareDropouts(embeddings, {"dropout"});
  embeddings.DeclareParameter("mask_token", {1, kWidth}, {});
  const Value summary = embeddings.DeclareParameter("cls_token", {1, 1, kWidth}, small);
  const Value table = embeddings.DeclareParameter("position_embeddings",
                                                  {1, 1 + table_side * table_side, kWidth}, small);
  const Value map =
      PatchEmbedding(embeddings / "patch_embeddings.projection", images, kWidth, kPatch);
  const int rows = map.height(), columns = map.width(), window = rows * columns / kWindows;
  const int run = columns / 2 * kWidth;
  const Dim batch = images.batch();

  Value x = Tokens(map) + Resampled(Slice(table, 1, 1, table.dim(1)), table_side, rows, columns);
  x = Regroup(x, batch * 2, rows / 2, 2, run, {batch * kWindows, window, kWidth});
  // Each window has its own class token.
  x = Concat({ForEachImage(summary + Slice(table, 1, 0, 1), x), x}, 1);
  const Dims by_window = x.dims();
  x = Reshape(x, {batch, kWindows * (window + 1), kWidth});

  std::vector<Value> maps;
  for (int i = 0; i < kLayers; ++i) {
    x = Layer(s / "encoder.layer" / i, x, i == 0 || i % 3 != 0);
    if (i % 3 != 2) continue;
    const Value normed = LayerNorm((s / "layernorm").Again(!maps.empty()), x, kEps);
    const Value patches = Slice(Reshape(normed, by_window), 1, 1, window + 1);
    maps.push_back(
        FeatureMapOf(Regroup(patches, batch * 2, 2, rows / 2, run, {batch, rows * columns, kWidth}),
                     rows, columns));
  }
  return maps;
}

}  // namespace libreyolo::models
