#include "libreyolo/models/vit/vit.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/classifier.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/blocks/vit.h"
#include "libreyolo/models/vit/recipe.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::vit {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, width, depth;
};

constexpr int kSide = 224, kPatch = 16, kTokens = 1 + kSide / kPatch * (kSide / kPatch);
constexpr Size kVitSizes[] = {
    {"ti", kSide, 192, 12}, {"s", kSide, 384, 12}, {"b", kSide, 768, 12}, {"l", kSide, 1024, 24}};
constexpr Size kDeitSizes[] = {{"t", kSide, 192, 12}, {"s", kSide, 384, 12}, {"b", kSide, 768, 12}};

template <bool kDeit>
void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = kDeit ? RowOf(kDeitSizes, config) : RowOf(kVitSizes, config);
  const Initializer small = {-0.03f, 0.03f};
  Value x =
      Concat({ForEachImage(s.DeclareParameter("cls_token", {1, 1, size.width}, small), images),
              Tokens(PatchEmbedding(s / "patch_embed.proj", images, size.width, kPatch))});
  x = x + s.DeclareParameter("pos_embed", {1, kTokens, size.width}, small);
  for (int i = 0; i < size.depth; ++i) x = VitBlock(s / "blocks" / i, x, {size.width / 64});
  s.graph().AddOutput("output", Logits(s / "head", LayerNorm(s / "norm", Slice(x, 1, 0, 1), 1e-6f),
                                       config.classes));
}

template <bool kDeit>
absl::StatusOr<Definition> Define(const Config& config) {
  LY_ASSIGN_OR_RETURN(
      Definition definition,
      Classifier(config, Build<kDeit>,
                 {{.imagenet = kDeit, .around_zero = !kDeit}, 0.9, /*bicubic=*/true}));
  definition.canvas = {kSide, kSide};
  // With ViT-B's published weights, most of the error of int8 arises in these layers.
  const int depth = (kDeit ? RowOf(kDeitSizes, config) : RowOf(kVitSizes, config)).depth;
  for (int i = depth * 2 / 3; i < depth; ++i)
    definition.float_in_w8a8.push_back("blocks." + std::to_string(i) + ".mlp.fc2");
  return definition;
}

StateDict FromTransformers(const StateDict& theirs) {
  return Renamed(
      theirs,
      {{R"(^vit\.embeddings\.patch_embeddings\.projection\.)", "patch_embed.proj."},
       {R"(^vit\.embeddings\.position_embeddings)", "pos_embed"},
       {R"(^vit\.embeddings\.)", ""},
       {R"(^vit\.encoder\.layer\.)", "blocks."},
       {R"(^vit\.layernorm\.)", "norm."},
       {"layernorm_before", "norm1"},
       {"layernorm_after", "norm2"},
       {R"(attention\.output\.dense)", "attn.proj"},
       {R"(intermediate\.dense)", "mlp.fc1"},
       {R"(output\.dense)", "mlp.fc2"},
       {R"(^classifier\.)", "head."}},
      {{"attention.attention.query", "attention.attention.key", "attention.attention.value"},
       "attn.qkv"});
}

// The two have the same tensors, so only a name can say that a file is DeiT's.
template <bool kDeit>
std::optional<Recognized> Recognize(const StateDict& tensors, const Clues& clues) {
  const std::string names = clues.file_name + clues.keys[kHubConfigKey]["architecture"].Str();
  if (clues.family.empty() && absl::StrContains(names, "deit") != kDeit) return std::nullopt;
  Recognized facts;
  if (tensors.Find("vit.embeddings.cls_token")) {
    facts.renamed = FromTransformers(tensors);
    facts.extras = {{"resize_mode", "stretch"},
                    {"interpolation", "bilinear"}};  // As that library resizes.
  }
  const StateDict& ours = facts.renamed ? *facts.renamed : tensors;
  facts.classes = SideOf(ours, "head.weight");
  if (facts.classes == 0 || SideOf(ours, "pos_embed", 1) != kTokens ||
      !ours.Find("blocks.0.attn.qkv.weight"))
    return std::nullopt;
  const int64_t width = SideOf(ours, "pos_embed", 2);
  facts.size =
      kDeit ? SizeWith(kDeitSizes, &Size::width, width) : SizeWith(kVitSizes, &Size::width, width);
  ReadHubClassifier(clues, facts);
  return facts;
}

}  // namespace

Family Vit() {
  return {"vit",
          SizesOf(kVitSizes, {TaskId::kClassify}),
          nullptr,
          Define<false>,
          Recognize<false>,
          nullptr,
          VitRecipe};
}

Family Deit() {
  return {"deit", SizesOf(kDeitSizes, {TaskId::kClassify}), nullptr, Define<true>, Recognize<true>};
}

}  // namespace libreyolo::models::vit
