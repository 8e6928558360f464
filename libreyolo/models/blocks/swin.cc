#include "libreyolo/models/blocks/swin.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/blocks/vit.h"

namespace libreyolo::models {

using namespace graph;

namespace {

// The token after the last, which stands for what lies outside the map.
Value WithZeroToken(Value x) {
  return Concat({x, Expand(Scalar(x.graph(), 0), {x.batch(), 1, x.features()})});
}

Value WindowAttention(const Scope& s, Value x, const SwinWindows& windows,
                      const SwinOptions& options) {
  const int width = x.features(), side = options.window, area = side * side, span = 2 * side - 1,
            heads = options.heads;
  const Value table = s.DeclareParameter("relative_position_bias_table",
                                         {int64_t{span} * span, heads}, {-0.5f, 0.5f});
  const Value offsets = Indices(s.graph(), area * area, [&](int i) {
    const int query = i / area, key = i % area;
    return (query / side - key / side + side - 1) * span + query % side - key % side + side - 1;
  });
  std::vector<Value> terms = {
      Reshape(Permute(Gather(Reshape(table, {1, span * span, heads}), offsets), {0, 2, 1}),
              {1, heads, area, area})};
  if (windows.mask) terms.push_back(*windows.mask);
  const Value thirds = Linear(s / "qkv", windows.Sorted(x), 3 * width);
  const auto part = [&](int64_t i) {
    return Reshape(Features(thirds, i * width, (i + 1) * width),
                   {x.batch() * windows.count, area, heads, width / heads});
  };
  const Value query = part(0), key = part(1), value = part(2);
  const Value mixed = Attention(query, key, value, {options.fused}, terms).Named(s.name());
  return Linear(s / "proj",
                Gather(Reshape(mixed, {x.batch(), thirds.dim(1), width}), windows.restored), width);
}

}  // namespace

SwinWindows::SwinWindows(Value map, int side, int shift) : order(map), restored(map) {
  const int height = map.height(), width = map.width(), area = side * side;
  const int across = (width + side - 1) / side, rows = (height + side - 1) / side * side,
            columns = across * side;
  const auto rolled = [&](int i) {
    return std::pair(i / area / across * side + i % area / side,
                     i / area % across * side + i % side);
  };
  count = rows * columns / area;
  padded = rows != height || columns != width;
  std::vector<int> places(int64_t{height} * width), regions;
  order = Indices(map.graph(), rows * columns, [&](int i) {
    const auto [row, column] = rolled(i);
    regions.push_back(2 * (row >= rows - shift) + (column >= columns - shift));
    const int y = (row + shift) % rows, x = (column + shift) % columns;
    if (y >= height || x >= width) return height * width;
    places[y * width + x] = i;
    return y * width + x;
  });
  restored = Indices(map.graph(), height * width, [&](int i) { return places[i]; });
  if (shift == 0) return;
  // What the roll brought in from the other side is hidden.
  mask = Table(map.graph(), {count, 1, area, area}, [&](int i) {
    return regions[i / area] == regions[i / area / area * area + i % area] ? 0 : -100;
  });
}

Value SwinWindows::Sorted(Value tokens) const {
  return Gather(padded ? WithZeroToken(tokens) : tokens, order);
}

Value SwinBlocks(const Scope& s, Value map, int depth, const SwinLayout& layout) {
  Value x = Tokens(map);
  for (int i = 0; i < depth; ++i) {
    x = x + WindowAttention(s / i / "attn", LayerNorm(s / i / "norm1", x),
                            i % 2 ? layout.shifted : layout.plain, layout.options);
    x = x + TwoLayers(s / i / "mlp", LayerNorm(s / i / "norm2", x), layout.options.ratio);
  }
  return FeatureMapOf(x, map.height(), map.width());
}

Value MergePatches(const Scope& s, Value map) {
  const int height = map.height(), width = map.width(), rows = (height + 1) / 2,
            columns = (width + 1) / 2;
  const Value order = Indices(s.graph(), 4 * rows * columns, [&](int i) {
    const int y = i / 4 / columns * 2 + i % 2, x = i / 4 % columns * 2 + i % 4 / 2;
    return y < height && x < width ? y * width + x : height * width;
  });
  const Value tokens = height % 2 || width % 2 ? WithZeroToken(Tokens(map)) : Tokens(map);
  const Value fours =
      Reshape(Gather(tokens, order), {map.batch(), rows * columns, 4 * map.channels()});
  return FeatureMapOf(
      Linear(s / "reduction", LayerNorm(s / "norm", fours), 2 * map.channels(), {.bias = false}),
      rows, columns);
}

Value SwinStem(const Scope& s, Value images, int width) {
  return NormPixels(s / "norm", PatchEmbedding(s / "proj", images, width, 4), 1e-5f);
}

std::vector<Value> SwinBackbone(const Scope& s, Value images, int width, int depth, int window,
                                int first, bool fused) {
  Value x = SwinStem(s / "patch_embed", images, width);
  std::vector<Value> maps;
  for (int i = 0; i < 4; ++i) {
    x = SwinBlocks(s / "layers" / i / "blocks", x, i == 2 ? depth : 2,
                   SwinLayout(x, {.window = window, .heads = x.channels() / 32, .fused = fused}));
    if (i >= first) maps.push_back(NormPixels(s / absl::StrCat("norm", i), x, 1e-5f));
    if (i < 3) x = MergePatches(s / "layers" / i / "downsample", x);
  }
  return maps;
}

}  // namespace libreyolo::models
