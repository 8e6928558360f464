#include "libreyolo/models/lwdetr/lwdetr.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/proposals.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/blocks/vit.h"

namespace libreyolo::models::lwdetr {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, vit_width, depth, width, queries;

  bool two_levels() const { return width == 384; }
};

constexpr Size kSizes[] = {{"t", 640, 192, 6, 256, 100},
                           {"s", 640, 192, 10, 256, 300},
                           {"m", 640, 384, 10, 256, 300},
                           {"l", 640, 384, 10, 384, 300},
                           {"x", 640, 768, 10, 384, 300}};
constexpr int kWindowsAcross = 4, kTableSide = 14, kHeads = 12;

Value Block(const Scope& s, Value x, bool windowed) {
  const int width = x.features(), groups = windowed ? kWindowsAcross * kWindowsAcross : 1;
  const auto vector = [&](const char* name, float start) {
    return s.DeclareParameter(name, {width}, Initializer::Constant(start));
  };
  const Value weights(s.graph(),
                      Linear(s / "attn.qkv", x, 3 * width, {.bias = false}).node().inputs[1]);
  const Value bias = Concat(
      {vector("attn.q_bias", 0), Expand(Scalar(s.graph(), 0), {width}), vector("attn.v_bias", 0)},
      0);
  const Value thirds =
      Linear(LayerNorm(s / "norm1", x, 1e-6f), weights, bias).Named(s.name() + ".attn.qkv");
  const Value mixed =
      PackedQkvAttention(Reshape(thirds, {x.batch() * groups, x.dim(1) / groups, 3 * width}),
                         kHeads, {.fused = false});
  const Value projected = Linear(s / "attn.proj", Reshape(mixed, x.dims()), width);
  x = x + projected * vector("gamma_1", 0.1f);
  const Value change = TwoLayers(s / "mlp", LayerNorm(s / "norm2", x, 1e-6f));
  return x + change * vector("gamma_2", 0.1f);
}

std::vector<Value> Transformer(const Scope& s, Value images, const Size& size) {
  const Value map = PatchEmbedding(s / "patch_embed.proj", images, size.vit_width, 16);
  const int rows = map.height(), columns = map.width(),
            run = columns / kWindowsAcross * size.vit_width;
  const Value table = s.DeclareParameter(
      "pos_embed", {1, 1 + kTableSide * kTableSide, size.vit_width}, {-0.03f, 0.03f});
  Value x =
      Tokens(map) + ResampledTable(Slice(table, 1, 1, table.dim(1)), kTableSide,
                                   CubicTaps(kTableSide, rows), CubicTaps(kTableSide, columns));
  x = Regroup(x, x.batch() * kWindowsAcross, rows / kWindowsAcross, kWindowsAcross, run, x.dims());
  std::vector<Value> maps;
  for (int i = 0; i < size.depth; ++i) {
    const bool global = size.depth == 6 ? i % 2 == 1 : i == 2 || i == 4 || i == 5 || i == 8;
    x = Block(s / "blocks" / i, x, !global);
    if (i + 1 < size.depth && (!global || i == 8)) continue;
    maps.push_back(FeatureMapOf(Regroup(x, x.batch() * kWindowsAcross, kWindowsAcross,
                                        rows / kWindowsAcross, run, x.dims()),
                                rows, columns));
  }
  return maps;
}

Value Normed(const Scope& s, Value x, int width, int size, int stride = 1) {
  return BatchNorm(s / "bn", Conv(s / "conv", x, width, {.size = size, .stride = stride}));
}

std::vector<Value> Projector(const Scope& s, const std::vector<Value>& maps, const Size& size) {
  const Unit unit = [](const Scope& at, Value x, int width, int side) {
    return Silu(Normed(at, x, width, side));
  };
  if (!size.two_levels()) return {ProjectLevel(s / "stages.0", maps, size.width, unit)};
  std::vector<Value> fine, coarse;
  for (int i = 0; i < std::ssize(maps); ++i) {
    const Scope up = s / "stages_sampling.0" / i;
    const bool narrows = size.vit_width > 512;
    const Value x = narrows ? Relu(Normed(up / 0, maps[i], size.vit_width / 2, 1)) : maps[i];
    fine.push_back(TransposedConv(up / (narrows ? 1 : 0), x, x.channels() / 2, 2));
    coarse.push_back(Relu(Normed(s / "stages_sampling.1" / i / 0, maps[i], size.vit_width, 3, 2)));
  }
  return {ProjectLevel(s / "stages.0", fine, size.width, unit),
          ProjectLevel(s / "stages.1", coarse, size.width, unit)};
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  const ProposalOptions options = {CocoColumns(config), size.queries, 3, size.two_levels() ? 4 : 2,
                                   /*fused=*/false};
  const Memory memory(Projector(s / "backbone.0.projector",
                                Transformer(s / "backbone.0.encoder", images, size), size));
  ProposedQueries queries = ProposeQueries(s, memory, options);
  for (int i = 0; i < options.layers; ++i)
    queries.x = ProposalLayer(s / "transformer.decoder.layers" / i, queries, memory, options);
  const Value logits = FinishQueries(s, queries, options);
  AddQueryOutputs(logits, queries.boxes);
}

Definition Define(const Config& config) {
  Definition definition = CocoDetector(config, Build, RowOf(kSizes, config).queries);
  definition.stride = 16 * kWindowsAcross;
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  const int64_t width = SideOf(tensors, "backbone.0.encoder.blocks.0.attn.q_bias"),
                columns = SideOf(tensors, "class_embed.bias");
  if (width == 0) return std::nullopt;
  const bool deep = HasTensorsUnder(tensors, "backbone.0.encoder.blocks.6."),
             two_levels = HasTensorsUnder(tensors, "backbone.0.projector.stages.1.");
  return Recognized{
      SizeBy(width, {{192, deep ? "s" : "t"}, {384, two_levels ? "l" : "m"}, {768, "x"}}),
      columns == kCocoCategoryIds ? 80 : columns};
}

}  // namespace

Family LwDetr() { return {"lwdetr", SizesOf(kSizes), InferCocoColumns, Define, Recognize}; }

}  // namespace libreyolo::models::lwdetr
