#include "libreyolo/models/swin/swin.h"

#include <cstdint>
#include <optional>
#include <string_view>

#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/classifier.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/swin.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::swin {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, width, depth;  // The depth of the third stage.
};

constexpr int kSide = 224;
constexpr Size kSizes[] = {
    {"t", kSide, 96, 6}, {"s", kSide, 96, 18}, {"b", kSide, 128, 18}, {"l", kSide, 192, 18}};

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  Value x = SwinStem(s / "patch_embed", images, size.width);
  for (int i = 0; i < 4; ++i) {
    if (i > 0) x = MergePatches(s / "layers" / i / "downsample", x);
    x = SwinBlocks(s / "layers" / i / "blocks", x, i == 2 ? size.depth : 2,
                   SwinLayout(x, {.window = 7, .heads = x.channels() / 32, .shifts = i < 3}));
  }
  s.graph().AddOutput(
      "output",
      Logits(s / "head.fc", Tokens(Mean(NormPixels(s / "norm", x, 1e-5f))), config.classes));
}

absl::StatusOr<Definition> Define(const Config& config) {
  LY_ASSIGN_OR_RETURN(Definition definition,
                      Classifier(config, Build, {{.imagenet = true}, 0.9, /*bicubic=*/true}));
  definition.canvas = {kSide, kSide};
  definition.unused_tensors = {kSwinIndices, kSwinMasks};
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues& clues) {
  if (SideOf(tensors, "layers.0.blocks.0.attn.relative_position_bias_table") != int64_t{13} * 13)
    return std::nullopt;
  Recognized facts;
  if (tensors.Find("head.weight")) {  // Microsoft's files merge patches at the end of a stage.
    facts.renamed = Renamed(tensors, {{R"(^layers\.2\.down)", "layers.3.down"},
                                      {R"(^layers\.1\.down)", "layers.2.down"},
                                      {R"(^layers\.0\.down)", "layers.1.down"},
                                      {R"(^head\.)", "head.fc."}});
  }
  facts.classes = SideOf(facts.renamed ? *facts.renamed : tensors, "head.fc.weight");
  if (facts.classes == 0) return std::nullopt;
  facts.size = SizeBy(
      SideOf(tensors, "patch_embed.proj.weight"),
      {{96, CountUnder(tensors, "layers.2.blocks.") == 6 ? "t" : "s"}, {128, "b"}, {192, "l"}});
  ReadHubClassifier(clues, facts);
  return facts;
}

}  // namespace

Family Swin() { return {"swin", SizesOf(kSizes, {TaskId::kClassify}), nullptr, Define, Recognize}; }

}  // namespace libreyolo::models::swin
