#include "libreyolo/models/deformable_detr/deformable_detr.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "libreyolo/models/blocks/deformable.h"
#include "libreyolo/models/blocks/resnet.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo::models::deformable_detr {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, levels;
  bool dilated = false, refines = false, two_stage = false;
};

constexpr Size kSizes[] = {{"r50ss", 800, 1},
                           {"r50ssdc5", 800, 1, true},
                           {"r50", 800, 4},
                           {"r50refine", 800, 4, false, true},
                           {"r50twostage", 800, 4, false, true, true}};
constexpr int kWidth = kDeformableWidth, kLayers = kDeformableLayers, kQueries = 300,
              kFeedForward = 1024;

// Without refinement all layers share one head. With it, the decoder may hold each as well.
Scope HeadOf(const Scope& s, const char* name, int layer, const Size& size, bool in_decoder) {
  if (size.refines)
    return (in_decoder ? (s / name).TiedTo(s / "transformer.decoder" / name) : s / name) / layer;
  Scope shared = s / name / 0;
  for (int i = 1; i < kLayers; ++i) shared = shared.TiedTo(s / name / i);
  return shared;
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  const Scope transformer = s / "transformer";
  const std::vector<Value> stages = ResNet(s / "backbone.0.body", images, 50, size.dilated);
  const Memory memory =
      DeformableEncoder(s, {stages.begin() + (size.levels == 1 ? 3 : 1), stages.end()},
                        {size.levels, kFeedForward, 0.5, 1e4});
  const auto scores = [&](int layer, Value x) {
    return ClassScores(HeadOf(s, "class_embed", layer, size, size.two_stage), x,
                       CocoColumns(config));
  };
  const auto changes = [&](int layer, Value x) {
    return Mlp(HeadOf(s, "bbox_embed", layer, size, true), x, {kWidth, kWidth, 4});
  };

  Value places = images, both = images;  // The latter is each query's position, then its content.
  if (size.two_stage) {
    const Anchors anchors(memory);
    const Value candidates = Candidates(transformer, memory, anchors);
    const Value chosen = BestTokens(Features(scores(kLayers, candidates), 0, 1), kQueries);
    places = Sigmoid(changes(kLayers, Gather(candidates, chosen)) + Gather(anchors.logits, chosen));
    both =
        LayerNorm(transformer / "pos_trans_norm",
                  Linear(transformer / "pos_trans", SineEmbedding(places, kWidth / 2), 2 * kWidth));
  } else {
    both = ForEachImage(
        Reshape(Embedding(s / "query_embed", kQueries, 2 * kWidth), {1, kQueries, 2 * kWidth}),
        images);
    places = Sigmoid(Linear(transformer / "reference_points", Features(both, 0, kWidth), 2));
  }
  const Value positions = Features(both, 0, kWidth);
  Value x = Features(both, kWidth, both.features());
  for (int i = 0; i < kLayers; ++i) {
    x = DeformableDecoderLayer(transformer / "decoder.layers" / i, x, positions, places, memory,
                               kFeedForward);
    if (!size.refines && i + 1 < kLayers) continue;
    const Value change = changes(i, x), start = InverseSigmoid(places);
    places = Sigmoid(places.features() == 4
                         ? change + start
                         : Concat({Features(change, 0, 2) + start, Features(change, 2, 4)}, 2));
    const Value logits = scores(i, x);
    if (i + 1 == kLayers) AddQueryOutputs(logits, places);
  }
}

Definition Define(const Config& config) {
  Definition definition = CocoDetector(config, Build, kQueries);
  definition.stride = 1;
  return definition;
}

StateDict FromTransformers(const StateDict& theirs) {
  return Renamed(theirs,
                 {{R"(^model\.backbone\.(conv_encoder\.)?model\.)", "backbone.0.body."},
                  {R"(^model\.input_proj\.)", "input_proj."},
                  {R"(^model\.query_position_embeddings\.)", "query_embed."},
                  {R"(^model\.)", "transformer."},
                  {R"((encoder\.layers\.\d+)\.self_attn_layer_norm\.)", R"(\1.norm1.)"},
                  {R"((encoder\.layers\.\d+)\.final_layer_norm\.)", R"(\1.norm2.)"},
                  {R"(\.self_attn_layer_norm\.)", ".norm2."},
                  {R"(\.encoder_attn_layer_norm\.)", ".norm1."},
                  {R"(\.final_layer_norm\.)", ".norm3."},
                  {R"(\.encoder_attn\.)", ".cross_attn."},
                  {R"(\.o_proj\.)", ".out_proj."},
                  {R"((\.mlp)?\.fc(\d)\.)", R"(.linear\2.)"}},
                 {{".q_proj.", ".k_proj.", ".v_proj."}, ".in_proj_"});
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues& clues) {
  Recognized facts;
  if (tensors.Find("model.level_embed")) facts.renamed = FromTransformers(tensors);
  const StateDict& ours = facts.renamed ? *facts.renamed : tensors;
  if (!ours.Find("transformer.level_embed") || !ours.Find("backbone.0.body.conv1.weight") ||
      ours.Find("transformer.tgt_embed.weight"))
    return std::nullopt;
  const Tensor *first = ours.Find("class_embed.0.weight"),
               *second = ours.Find("class_embed.1.weight");
  // Dilation leaves no trace in the tensors.
  const bool dilated = clues.keys[kHubConfigKey]["dilation"].Str() == "True" ||
                       absl::StrContains(clues.file_name + clues.keys.GetString("size"), "dc5");
  facts.size = SideOf(ours, "transformer.level_embed") == 1 ? dilated ? "r50ssdc5" : "r50ss"
               : ours.Find("transformer.pos_trans.weight")  ? "r50twostage"
               : first && second && !std::ranges::equal(first->bytes(), second->bytes())
                   ? "r50refine"
                   : "r50";
  facts.classes = SideOf(ours, "class_embed.0.bias");
  if (facts.classes == kCocoCategoryIds) facts.classes = 80;
  facts.names = HubLabels(clues.keys[kHubConfigKey], facts.classes);
  return facts;
}

}  // namespace

Family DeformableDetr() {
  return {"deformable_detr", SizesOf(kSizes), InferCocoColumns, Define, Recognize};
}

}  // namespace libreyolo::models::deformable_detr
