#include "libreyolo/models/birefnet/birefnet.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/dense_maps.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/swin.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models::birefnet {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, width, depth, window;
};

constexpr Size kSizes[] = {{"t", 1024, 96, 6, 7}, {"l", 1024, 192, 18, 12}},
               kFeyNobgSizes[] = {{"l", 1024, 192, 24, 12}};
constexpr int kInner = 64, kBranch = 256;

Value Like(Value x, Value other) {
  return Resize(x, other.height(), other.width(), {.align_corners = true});
}

// Each tap samples where the map tells it to, as deformable attention does, and is weighted by a
// gate. A row of taps at a time keeps the samples small.
Value DeformableConv(const Scope& s, Value x, int size) {
  const int rows = x.height(), columns = x.width(), pixels = rows * columns, taps = size * size,
            reach = size / 2;
  const Dim batch = x.batch();
  const Value offsets = Tokens(BiasedConv(s / "offset_conv", x, 2 * taps, size)),
              gates = Tokens(Sigmoid(BiasedConv(s / "modulator_conv", x, taps, size)));
  const Value stored(s.graph(),
                     Conv(s / "regular_conv", x, kBranch, {.size = size}).node().inputs[1]),
      weights = Permute(stored * 2, {0, 2, 3, 1});
  const Value centres = Table(s.graph(), {pixels, 1, 2}, [&](int i) {
    return (i % 2 ? std::div(i / 2, columns).quot : i / 2 % columns) + 0.5;
  });
  const Value sides = Table(s.graph(), {2}, [&](int i) { return i ? rows : columns; });
  std::optional<Value> sum;
  for (int64_t row = 0; row < size; ++row) {
    const Value moves =
        Reshape(Features(offsets, 2 * row * size, 2 * (row + 1) * size), {batch, pixels, size, 2});
    const Value grid = centres + Table(s.graph(), {size, 2}, [&](int i) {
                         return (i % 2 ? static_cast<int>(row) : i / 2) - reach;
                       });
    const Value places = (Concat({Features(moves, 1, 2), Features(moves, 0, 1)}, 3) + grid) / sides;
    const Value samples =
        Deform(SplitHeads(Tokens(x), 1), Reshape(places, {batch, pixels * size, 1, 1, 2}),
               Reshape(Features(gates, row * size, (row + 1) * size), {batch, pixels * size, 1, 1}),
               {{rows, columns, 1}});
    const Value part =
        Linear(Reshape(samples.Named(s.name()), {batch, pixels, size * x.channels()}),
               Reshape(Slice(weights, 1, row, row + 1), {kBranch, size * x.channels()}),
               std::nullopt)
            .Named(s.name());
    sum = sum ? *sum + part : part;
  }
  return FeatureMapOf(*sum, rows, columns);
}

Value Pyramid(const Scope& s, Value x) {
  std::vector<Value> parts;
  for (int i = 0; const int size : {1, 1, 3, 7}) {
    const Scope at = i == 0 ? s / "aspp1" : s / "aspp_deforms" / (i - 1);
    parts.push_back(Relu(BatchNorm(at / "bn", DeformableConv(at / "atrous_conv", x, size))));
    ++i;
  }
  parts.push_back(
      Expand(Relu(NumberedConvBn(s / "global_avg_pool", 1, Mean(x), kBranch)), parts[0].dims()));
  return Relu(BatchNorm(s / "bn1", Conv(s / "conv1", Concat(parts), kInner)));
}

Value DecoderBlock(const Scope& s, Value x, int width) {
  x = Pyramid(s / "dec_att", Relu(BatchNorm(s / "bn_in", BiasedConv(s / "conv_in", x, kInner, 3))));
  return BatchNorm(s / "bn_out", BiasedConv(s / "conv_out", x, width, 3));
}

// Joins `x` with what a small network makes of the image, cut into pieces of its size.
Value WithImage(const Scope& s, Value x, Value images, int width) {
  const int across = images.height() / x.height();
  const Value pieces =
      Reshape(Permute(Reshape(images, {x.batch(), 3, across, x.height(), across, x.width()}),
                      {0, 1, 2, 4, 3, 5}),
              {x.batch(), 3 * across * across, x.height(), x.width()});
  return Concat(
      {x, BiasedConv(s / "conv_out", BiasedConv(s / "conv1", pieces, kInner, 3), width, 3)});
}

template <const auto& kRows>
void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kRows, config);
  const Scope decoder = s / "decoder";
  std::vector<Value> maps = SwinBackbone(s / "bb", images, size.width, size.depth, size.window),
                     context;
  const std::vector<Value> halved =
      SwinBackbone((s / "bb").Again(true),
                   Resize(images, images.height() / 2, images.width() / 2, {.align_corners = true}),
                   size.width, size.depth, size.window);
  for (int i = 0; i < 4; ++i) {
    maps[i] = Concat({maps[i], Like(halved[i], maps[i])});
    context.push_back(Like(maps[i], maps[3]));
  }
  Value x = DecoderBlock(s / "squeeze_module.0", Concat(context), maps[3].channels());
  for (int level = 4; level > 0; --level) {
    const auto numbered = [&](const char* name, int number) {
      return decoder / absl::StrCat(name, number);
    };
    x = WithImage(numbered("ipt_blk", level + 1), x, images,
                  maps[std::min(level, 3)].channels() / 8);
    x = DecoderBlock(numbered("decoder_block", level), x, maps[level - 1].channels() / 2);
    if (level == 1) break;
    const Value edges =
        Relu(NumberedConvBn(numbered("gdt_convs_", level), 0, x, 16, {.size = 3, .bias = true}));
    BiasedConv(numbered("conv_ms_spvn_", level), x, 1);  // Only training reads these two.
    BiasedConv(numbered("gdt_convs_pred_", level) / 0, edges, 1);
    x = Like(x * Sigmoid(BiasedConv(numbered("gdt_convs_attn_", level) / 0, edges, 1)),
             maps[level - 2]);
    x = x + BiasedConv(numbered("lateral_block", level) / "conv", maps[level - 2], x.channels());
  }
  s.graph().AddOutput("matte", BiasedConv(decoder / "conv_out1.0",
                                          WithImage(decoder / "ipt_blk1", Like(x, images), images,
                                                    maps[0].channels() / 8),
                                          1));
}

template <const auto& kRows>
Definition Define(const Config& config) {
  Definition definition =
      StretchedMapper(config, Build<kRows>, {.imagenet = true}, /*sigmoid=*/true);
  definition.unused_tensors = {kSwinIndices};
  definition.quantization = {.default_keep = {"bb.patch_embed.", "conv_out1", "gdt_convs_attn",
                                              "gdt_convs_pred", "conv_ms_spvn", "regular_conv"},
                             .tensorwise_under = kRows[0].depth == 24 ? "bb.layers.0." : ""};
  return definition;
}

template <const auto& kRows>
std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!HasTensorsUnder(tensors, "squeeze_module.")) return std::nullopt;
  const std::string size =
      SizeWith(kRows, &Size::depth, CountUnder(tensors, "bb.layers.2.blocks."));
  return size.empty() ? std::nullopt : std::optional(Recognized{size, 1});
}

}  // namespace

Family BiRefNet() {
  return {"birefnet", SizesOf(kSizes, {TaskId::kMatte}), nullptr, Define<kSizes>,
          Recognize<kSizes>};
}

Family FeyNobg() {
  return {"feynobg", SizesOf(kFeyNobgSizes, {TaskId::kMatte}), nullptr, Define<kFeyNobgSizes>,
          Recognize<kFeyNobgSizes>};
}

}  // namespace libreyolo::models::birefnet
