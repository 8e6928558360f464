#include "libreyolo/models/mobilesam/tiny_vit.h"

#include <cmath>
#include <cstdint>

#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/swin.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/blocks/vit.h"

namespace libreyolo::models::mobilesam {

using namespace graph;

namespace {

Value ConvBn(const Scope& s, Value x, int width, const ConvLayerOptions& options = {}) {
  return BatchNorm(s / "bn", Conv(s / "c", x, width, options));
}

Value InvertedBottleneck(const Scope& s, Value x, int inner, int width, int stride) {
  x = Gelu(ConvBn(s / "conv1", x, inner));
  return ConvBn(s / "conv3",
                Gelu(ConvBn(s / "conv2", x, inner, {.size = 3, .stride = stride, .groups = inner})),
                width);
}

// The bias depends on how far apart two pixels are along each side.
Value WindowAttention(const Scope& s, Value x, const SwinWindows& windows, int side) {
  constexpr int kDepth = 32;
  const int width = x.features(), heads = width / kDepth, area = side * side;
  const Value table =
      Reshape(Permute(s.DeclareParameter("attention_biases", {heads, area}, {-0.5f, 0.5f}), {1, 0}),
              {1, area, heads});
  const Value distances = Indices(s.graph(), area * area, [&](int i) {
    const auto [query, key] = std::div(i, area);
    return std::abs(query / side - key / side) * side + std::abs(query % side - key % side);
  });
  const Value bias = Reshape(Permute(Gather(table, distances), {0, 2, 1}), {1, heads, area, area});
  const Value thirds =
      Reshape(Linear(s / "qkv", LayerNorm(s / "norm", windows.Sorted(x)), 3 * width),
              {x.batch() * windows.count, area, heads, 3 * kDepth});
  const auto part = [&](int64_t i) { return Features(thirds, i * kDepth, (i + 1) * kDepth); };
  const Value query = part(0), key = part(1), value = part(2);
  const Value mixed = Attention(query, key, value, {.fused = false}, {bias}).Named(s.name());
  return Linear(s / "proj",
                Gather(Reshape(mixed, {x.batch(), windows.count * area, width}), windows.restored),
                width);
}

}  // namespace

Value TinyVit(const Scope& s, Value images) {
  constexpr struct {
    int width, stride, depth, window;
  } kStages[] = {{128, 2, 2, 7}, {160, 2, 6, 14}, {320, 1, 2, 7}};
  Value map = Gelu(ConvBn(s / "patch_embed.seq.0", images, 32, {.size = 3, .stride = 2}));
  map = ConvBn(s / "patch_embed.seq.2", map, 64, {.size = 3, .stride = 2});
  for (int i = 0; i < 2; ++i)
    map = Gelu(InvertedBottleneck(s / "layers.0.blocks" / i, map, 256, 64, 1) + map);
  for (int stage = 0; const auto& [width, stride, depth, window] : kStages) {
    map = InvertedBottleneck(s / "layers" / stage++ / "downsample", map, width, width, stride);
    const SwinWindows windows(map, window, 0);
    const int side = map.width();
    for (int i = 0; i < depth; ++i) {
      const Scope at = s / "layers" / stage / "blocks" / i;
      Value x = Tokens(map);
      x = x + WindowAttention(at / "attn", x, windows, window);
      x = Tokens(ConvBn(at / "local_conv", FeatureMapOf(x, side, side), width,
                        {.size = 3, .groups = width}));
      map = FeatureMapOf(x + TwoLayers(at / "mlp", LayerNorm(at / "mlp.norm", x)), side, side);
    }
  }
  map = NormPixels(s / "neck.1", Conv(s / "neck.0", map, 256));
  return LayerNorm(s / "neck.3", Tokens(Conv(s / "neck.2", map, 256, {.size = 3})), 1e-6f);
}

}  // namespace libreyolo::models::mobilesam
