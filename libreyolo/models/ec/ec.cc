#include "libreyolo/models/ec/ec.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/models/blocks/distribution_decoder.h"
#include "libreyolo/models/blocks/hybrid_encoder.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/masks.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/rotary.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/blocks/vit.h"
#include "libreyolo/models/ec/pose.h"

namespace libreyolo::models::ec {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, vit_width, vit_ratio;
  int width, inner, depth, encoder_feed_forward;  // The encoder's sizes.
  int feed_forward, pose_layers;
};

constexpr Size kSizes[] = {
    {"s", 640, 192, 4, 192, 32, 2, 512, 512, 3},
    {"m", 640, 256, 4, 256, 96, 2, 512, 1024, 4},
    {"l", 640, 384, 4, 256, 96, 3, 1024, 1024, 4},
    {"x", 640, 384, 6, 256, 192, 3, 2048, 2048, 4},
};
constexpr int kLayers = 4, kMaskSide = 160;

// The mean of the last two layers, as a feature map.
Value Transformer(const Scope& s, Value x, const Size& size) {
  const int width = size.vit_width;
  for (int i = 0; i < 3; ++i)
    x = Relu(ConvNorm(s / "patch_embed.convs" / i, x, width >> (3 - i), {.size = 3, .stride = 2}));
  const Value map = BiasedConv(s / "patch_embed.proj", x, width, 3, 2);
  x = Concat(
      {ForEachImage(s.DeclareParameter("register_token", {1, 1, width}, {-0.03f, 0.03f}), map),
       Tokens(map)});
  const Rotation rotate = PatchRotation(s / "rope_embed", 1, map.height(), map.width());
  Value before = x;
  for (int i = 0; i < 12; ++i) {
    const Scope block = s / "blocks" / i;
    before = x;
    x = x + RotaryAttention(block / "attn", LayerNorm(block / "norm1", x, 1e-6f), rotate, false);
    x = x + TwoLayers(block / "mlp", LayerNorm(block / "norm2", x, 1e-6f), size.vit_ratio);
  }
  return FeatureMapOf(Slice((before + x) * 0.5f, 1, 1, x.dim(1)), map.height(), map.width());
}

void Build(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kSizes, config);
  const Value map = Transformer(s / "backbone.backbone", images, size);
  std::vector<Value> maps = {Resize(map, 2 * map.height(), 2 * map.width()), map,
                             AveragePool(map, {2, 2})};
  for (int first = size.vit_width == size.width ? 2 : 0, i = first; i < 3; ++i)
    maps[i] = ConvNorm(s / "backbone.projector" / (i - first), maps[i], size.width);
  maps = HybridEncoder(s / "encoder", maps,
                       {HybridEncoderOptions::Block::kShallowElan, size.width, size.inner,
                        size.depth, size.encoder_feed_forward, Activation::kSilu});
  if (config.task == TaskId::kPose)
    return PoseDecoder(s / "decoder", maps, size.pose_layers, size.encoder_feed_forward);
  const std::vector<Value> layers = DistributionDecoder(s / "decoder", maps,
                                                        {.classes = config.classes,
                                                         .width = size.width,
                                                         .feed_forward = size.feed_forward,
                                                         .layers = kLayers,
                                                         .points = {3, 6, 3},
                                                         .activation = Activation::kSilu,
                                                         .edge = true});
  if (config.task != TaskId::kSegment) return;
  // Outside training, Python runs only the first block.
  s.graph().AddOutput("pred_masks",
                      MaskHead(s / "decoder.decoder.segmentation_head",
                               Resize(maps[0], kMaskSide, kMaskSide), layers.back(), kLayers, 1));
}

Definition Define(const Config& config) {
  Definition definition = QueryDetector(OneNetwork(config, Build)[0].build, {.imagenet = true},
                                        {.classes = config.classes});
  if (config.task == TaskId::kSegment) return WithMore(definition, AddMask);
  if (config.task == TaskId::kPose) {
    definition.queries.reset();
    definition.predict = SinglePass(DecodePoses);
    definition.additions = {{"num_keypoints", kCocoKeypoints}, {"keypoint_dim", 3}};
    definition.unused_tensors.insert(
        definition.unused_tensors.end(),
        {"decoder.label_enc.", "decoder.pose_enc.", "decoder.decoder.dim_t"});
  }
  return definition;
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  const int64_t width = SideOf(tensors, "backbone.backbone.register_token", 2);
  if (width == 0) return std::nullopt;
  const bool wide = SideOf(tensors, "backbone.backbone.blocks.0.mlp.fc1.bias") == 6 * width;
  const std::string size = wide ? "x" : SizeWith(kSizes, &Size::vit_width, width);
  if (tensors.Find("decoder.keypoint_embedding.weight"))
    return Recognized{.size = size,
                      .classes = 1,
                      .extras = {{"num_keypoints", kCocoKeypoints}, {"keypoint_dim", 3}},
                      .task = "pose"};
  return Recognized{
      .size = size,
      .classes = SideOf(tensors, "decoder.dec_score_head.0.bias"),
      .task = tensors.Find("decoder.decoder.segmentation_head.bias") ? "segment" : "detect"};
}

}  // namespace

Family EdgeCrafter() {
  return {"ec", SizesOf(kSizes, {TaskId::kDetect, TaskId::kSegment, TaskId::kPose}), nullptr,
          Define, Recognize};
}

}  // namespace libreyolo::models::ec
