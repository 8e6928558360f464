#include "libreyolo/models/blocks/vit.h"

#include <cstdint>
#include <vector>

#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {

using namespace graph;

Value PackedQkvAttention(Value thirds, int heads, AttentionOptions options) {
  const int width = thirds.features() / 3;
  const auto part = [&](int i) {
    return SplitHeads(Features(thirds, int64_t{i} * width, int64_t{i + 1} * width), heads);
  };
  const Value query = part(0), key = part(1), value = part(2);
  return JoinHeads(Attention(query, key, value, options).Named(thirds.node().name));
}

Value TwoLayers(const Scope& s, Value x, int ratio, Activation activation) {
  return Linear(s / "fc2",
                Activate(s / "act", Linear(s / "fc1", x, ratio * x.features()), activation),
                x.features());
}

Value VitBlock(const Scope& s, Value x, const VitOptions& options) {
  const int width = x.features();
  const auto scaled = [&](const char* name, Value branch) {
    return options.layer_scales
               ? branch * (s / name).DeclareParameter("gamma", {width}, Initializer::Constant(1))
               : branch;
  };
  const Scope attention = s / options.attention;
  const Value mixed = PackedQkvAttention(
      Linear(attention / "qkv", LayerNorm(s / "norm1", x, options.eps), 3 * width), options.heads);
  x = x + scaled("ls1", Linear(attention / "proj", mixed, width));
  const Value normed = LayerNorm(s / "norm2", x, options.eps);
  if (!options.swiglu)
    return x + scaled("ls2", TwoLayers(s / "mlp", normed, options.ratio, options.activation));
  const int hidden = (8 * width / 3 + 7) / 8 * 8;
  const Value both = Linear(s / "mlp.w12", normed, 2 * hidden);
  return x + scaled("ls2", Linear(s / "mlp.w3",
                                  Silu(Features(both, 0, hidden)) *
                                      Features(both, hidden, both.features()),
                                  width));
}

Value Regroup(Value x, Dim a, int b, int c, int rest, const Dims& result) {
  return Reshape(Permute(Reshape(x, {a, b, c, rest, 1}), {0, 2, 1, 3, 4}), result);
}

Value ResampledTable(Value table, int side, const Taps& rows, const Taps& columns) {
  const int width = table.features();
  if (rows.outputs() == side && columns.outputs() == side) return table;
  table = Permute(Reshape(table, {side, side, width}), {2, 0, 1});
  for (const Taps* taps : {&columns, &rows}) {
    const Tensor matrix = Tensor::Zeros(DType::kFloat32, {taps->outputs(), side});
    for (size_t i = 0; i < taps->sources.size(); ++i)
      matrix.floats()[i / taps->count * side + taps->sources[i]] +=
          static_cast<float>(taps->weights[i]);
    table = Permute(Linear(table, Constant(table.graph(), matrix), std::nullopt), {0, 2, 1});
  }
  return Reshape(Permute(table, {1, 2, 0}), {1, rows.outputs() * columns.outputs(), width});
}

std::vector<Value> DinoV2(const Scope& s, Value images, int width, const std::vector<int>& layers) {
  constexpr int kSide = 37;
  const Initializer small = {-0.03f, 0.03f};
  const Value cls_token = s.DeclareParameter("cls_token", {1, 1, width}, small),
              table = s.DeclareParameter("pos_embed", {1, 1 + kSide * kSide, width}, small);
  s.DeclareParameter("mask_token", {1, width}, {});
  const Value map = PatchEmbedding(s / "patch_embed.proj", images, width, 14);
  const auto taps = [](int length) {
    return CubicTaps(kSide, length, kSide / (length + 0.1));
  };  // As it was trained.
  const Value positions = ResampledTable(Slice(table, 1, 1, table.dim(1)), kSide,
                                         taps(map.height()), taps(map.width()));
  Value x =
      Concat({ForEachImage(cls_token + Slice(table, 1, 0, 1), images), Tokens(map) + positions});
  std::vector<Value> maps;
  for (int i = 0; i <= layers.back(); ++i) {
    x = VitBlock(s / "blocks" / i, x,
                 {.heads = width / 64, .layer_scales = true, .swiglu = width == 1536});
    if (i != layers[maps.size()]) continue;
    maps.push_back(
        FeatureMapOf(LayerNorm((s / "norm").Again(!maps.empty()), Slice(x, 1, 1, x.dim(1)), 1e-6f),
                     map.height(), map.width()));
  }
  return maps;
}

}  // namespace libreyolo::models
