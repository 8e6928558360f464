#include "libreyolo/models/blocks/dinov2.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/blocks/vit.h"

namespace libreyolo::models {
namespace {

using namespace graph;

constexpr int kDinoWidth = 384, kDinoHeads = 6, kDinoLayers = 12;
constexpr float kDinoEps = 1e-6f;

Value Layer(const Scope& s, Value x, int groups) {
  const auto scaled = [&](const char* name, Value branch) {
    (s / name).DeclareModule("Dinov2WithRegistersLayerScale");
    return branch * (s / name).DeclareParameter("lambda1", {kDinoWidth}, Initializer::Constant(1));
  };
  DeclareDropouts(s, {"attention.attention.dropout", "attention.output.dropout"});
  (s / "drop_path").DeclareModule("Identity");
  (s / "mlp.activation").DeclareModule("GELUActivation");
  const Value normed = LayerNorm(s / "norm1", x, kDinoEps);
  const auto heads = [&](const char* name) {
    return Reshape(Linear(s / "attention.attention" / name, normed, kDinoWidth),
                   {x.batch() * groups, x.dim(1) / groups, kDinoHeads, kDinoWidth / kDinoHeads});
  };
  const Value query = heads("query"), key = heads("key"), value = heads("value");
  const Value mixed =
      Reshape(Attention(query, key, value).Named(s.name() + ".attention"), x.dims());
  x = x + scaled("layer_scale1", Linear(s / "attention.output.dense", mixed, kDinoWidth));
  const Value hidden =
      Gelu(Linear(s / "mlp.fc1", LayerNorm(s / "norm2", x, kDinoEps), 4 * kDinoWidth));
  return x + scaled("layer_scale2", Linear(s / "mlp.fc2", hidden, kDinoWidth));
}

using Tapper = Taps (*)(int inputs, int outputs);

Taps Smooth(int inputs, int outputs) { return SmoothTaps(inputs, outputs, true); }

// [batch * windows, 1 + patches, features]: each window has its own class token.
Value Embed(const Scope& s, Value images, int table_side, int patch, int across, Tapper taps) {
  const int windows = across * across;
  const Scope embeddings = s / "embeddings";
  const Initializer small = {-0.03f, 0.03f};
  DeclareDropouts(embeddings, {"dropout"});
  embeddings.DeclareParameter("mask_token", {1, kDinoWidth}, {});
  const Value cls_token = embeddings.DeclareParameter("cls_token", {1, 1, kDinoWidth}, small);
  const Value table = embeddings.DeclareParameter(
      "position_embeddings", {1, 1 + table_side * table_side, kDinoWidth}, small);
  const Value map =
      PatchEmbedding(embeddings / "patch_embeddings.projection", images, kDinoWidth, patch);
  const int rows = map.height(), columns = map.width(), window = rows * columns / windows;
  const int run = columns / across * kDinoWidth;
  const Dim batch = images.batch();

  Value x = Tokens(map) + ResampledTable(Slice(table, 1, 1, table.dim(1)), table_side,
                                         taps(table_side, rows), taps(table_side, columns));
  x = Regroup(x, batch * across, rows / across, across, run, {batch * windows, window, kDinoWidth});
  return Concat({ForEachImage(cls_token + Slice(table, 1, 0, 1), x), x}, 1);
}

}  // namespace

Value DinoV2ClsToken(const Scope& s, Value images, bool antialias) {
  Value x = Embed(
      s, images, 37, 14, 1,
      antialias ? Smooth : [](int inputs, int outputs) { return CubicTaps(inputs, outputs); });
  for (int i = 0; i < kDinoLayers; ++i) x = Layer(s / "encoder.layer" / i, x, 1);
  return Reshape(LayerNorm(s / "layernorm", Slice(x, 1, 0, 1), kDinoEps), {x.batch(), kDinoWidth});
}

std::vector<Value> WindowedDinoV2(const Scope& s, Value images, int table_side, int patch,
                                  int across) {
  Value x = Embed(s, images, table_side, patch, across, Smooth);
  const int windows = across * across, rows = images.height() / patch,
            columns = images.width() / patch, window = x.dim(1) - 1,
            run = columns / across * kDinoWidth;
  const Dim batch = images.batch();
  const Dims by_window = x.dims();
  x = Reshape(x, {batch, windows * (window + 1), kDinoWidth});

  std::vector<Value> maps;
  for (int i = 0; i < kDinoLayers; ++i) {
    x = Layer(s / "encoder.layer" / i, x, i == 0 || i % 3 != 0 ? windows : 1);
    if (i % 3 != 2) continue;
    const Value normed = LayerNorm((s / "layernorm").Again(!maps.empty()), x, kDinoEps);
    const Value patches = Slice(Reshape(normed, by_window), 1, 1, window + 1);
    maps.push_back(FeatureMapOf(Regroup(patches, batch * across, across, rows / across, run,
                                        {batch, rows * columns, kDinoWidth}),
                                rows, columns));
  }
  return maps;
}

}  // namespace libreyolo::models
