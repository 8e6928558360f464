#include "libreyolo/models/dinodetr/dinodetr.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "libreyolo/models/blocks/deformable.h"
#include "libreyolo/models/blocks/resnet.h"
#include "libreyolo/models/blocks/swin.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models::dinodetr {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, levels;
};

constexpr Size kSizes[] = {{"r50", 800, 4}, {"r50s5", 800, 5}, {"swinl", 800, 5}};
constexpr int kWidth = kDeformableWidth, kLayers = kDeformableLayers, kQueries = 900,
              kFeedForward = 2048;

// One head serves every layer, under twelve names.
Scope SharedHead(const Scope& s, const char* name) {
  Scope shared = s / name / 0;
  for (int i = 1; i < 2 * kLayers; ++i)
    shared = shared.TiedTo((i < kLayers ? s : s / "transformer.decoder") / name / (i % kLayers));
  return shared;
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  const Scope transformer = s / "transformer", decoder = transformer / "decoder";
  const std::vector<int> box_head = {kWidth, kWidth, 4};
  const std::vector<Value> stages = size.name == "swinl"
                                        ? SwinBackbone(s / "backbone.0", images, 192, 18, 12)
                                        : ResNet(s / "backbone.0.body", images, 50);
  const Memory memory = DeformableEncoder(s, {stages.end() - (size.levels - 1), stages.end()},
                                          {size.levels, kFeedForward, 1, 20});
  const Anchors anchors(memory);
  const Value candidates = Candidates(transformer, memory, anchors);
  const Value chosen = BestTokens(
      ClassScores(transformer / "enc_out_class_embed", candidates, CocoColumns(config)), kQueries);
  Value boxes =
      Sigmoid(Mlp(transformer / "enc_out_bbox_embed", Gather(candidates, chosen), box_head) +
              Gather(anchors.logits, chosen));
  Value x = ForEachImage(
      Reshape(Slice(Embedding(transformer / "tgt_embed", kQueries, kWidth), 0, 0, chosen.dim(1)),
              {1, chosen.dim(1), kWidth}),
      images);
  for (int i = 0; i < kLayers; ++i) {
    const Value positions = Mlp((decoder / "ref_point_head").Again(i > 0),
                                PlaceEmbedding(boxes, kWidth / 2), {kWidth, kWidth});
    x = DeformableDecoderLayer(decoder / "layers" / i, x, positions, boxes, memory, kFeedForward);
    if (i + 1 == kLayers) x = LayerNorm(decoder / "norm", x);
    boxes = Sigmoid(Mlp(SharedHead(s, "bbox_embed").Again(i > 0), x, box_head) +
                    InverseSigmoid(boxes, 1e-3f));
  }
  AddQueryOutputs(ClassScores(SharedHead(s, "class_embed"), x, CocoColumns(config)), boxes);
}

Definition Define(const Config& config) {
  Definition definition = CocoDetector(config, Build, 300);
  definition.stride = 4;
  definition.unused_tensors = {"label_enc.", kSwinIndices};
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!tensors.Find("transformer.tgt_embed.weight") || !tensors.Find("transformer.level_embed"))
    return std::nullopt;
  const int64_t columns = SideOf(tensors, "class_embed.0.bias");
  return Recognized{
      tensors.Find("backbone.0.patch_embed.proj.weight")
          ? "swinl"
          : SizeWith(kSizes, &Size::levels, SideOf(tensors, "transformer.level_embed")),
      columns == kCocoCategoryIds ? 80 : columns};
}

}  // namespace

Family DinoDetr() { return {"dinodetr", SizesOf(kSizes), InferCocoColumns, Define, Recognize}; }

}  // namespace libreyolo::models::dinodetr
