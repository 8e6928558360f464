#include "libreyolo/models/deimv2/deimv2.h"

#include "libreyolo/models/blocks/distribution_decoder.h"
#include "libreyolo/models/blocks/hgnet.h"
#include "libreyolo/models/blocks/hybrid_encoder.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/vit_backbone.h"
#include "libreyolo/models/deimv2/recipe.h"
#include "libreyolo/models/deimv2/upstream.h"

namespace libreyolo::models::deimv2 {
namespace {

using namespace graph;
using enum HybridEncoderOptions::Block;
using enum VitBackboneOptions::Kind;

struct Size {
  std::string_view name;
  int imgsz;
  std::string_view hgnet;  // Empty for a vision transformer.
  HybridEncoderOptions encoder;
  int queries, feed_forward, layers;  // The decoder's sizes.
  VitBackboneOptions vit;

  bool tiny() const { return encoder.feed_forward == 0; }
};

constexpr Size kSizes[] = {
    {"atto", 320, "Atto", {kSplitElan, 64, 10, 2}, 100, 160, 3},
    {"femto", 416, "Femto", {kSplitElan, 96, 16, 2}, 150, 256, 3},
    {"pico", 640, "Pico", {kSplitElan, 112, 19, 2}, 200, 320, 3},
    {"n", 640, "B0", {kSplitElan, 128, 21, 2, 512}, 300, 512, 3},
    {"s", 640, "", {kShallowElan, 192, 32, 2, 512}, 300, 512, 4, {kDistilled, 192}},
    {"m", 640, "", {kShallowElan, 256, 85, 3, 512}, 300, 512, 4, {kDistilled, 256}},
    {"l", 640, "", {kShallowElan, 224, 112, 3, 896}, 300, 1792, 4, {kDinoV3, 384, 32}},
    {"x", 640, "", {kShallowElan, 256, 160, 4, 1024}, 300, 2048, 6, {kDinoV3Swiglu, 384, 64}},
};

// Makes two levels of one, with no attention.
std::vector<Value> LiteEncoder(const Scope& s, Value x, const HybridEncoderOptions& options) {
  const int width = options.width;
  const auto halve = [&](const Scope& at, Value in) {
    (at / 0).DeclareModule("AvgPool2d");
    return Silu(at / 3, BatchNorm(at / 2, Conv(at / 1, AveragePool(in, {3, 2, 1}).Named(at.name()),
                                               width)));
  };
  Value fine = ConvNorm(s / "input_proj" / 0, x, width);
  Value coarse = halve(s / "down_sample1", fine);
  const int pixels = coarse.height() * coarse.width();
  const Value mean =
      RowSum(Reshape(coarse, {x.batch(), width, pixels})) * (1.0f / static_cast<float>(pixels));
  coarse =
      ConvNormSilu(s / "bi_fusion.cv", coarse + Reshape(mean, {x.batch(), width, 1, 1}), width);
  fine = MergeBlock(s / "fpn_block", fine + Upsample(coarse, 2), options);
  return {fine, MergeBlock(s / "pan_block", coarse + halve(s / "down_sample2", fine), options)};
}

std::vector<Value> Encode(const Scope& s, Value images, const Size& size) {
  if (size.hgnet.empty()) {
    return HybridEncoder(s / "encoder",
                         VitBackbone(s / "backbone", images, size.vit, size.encoder.width),
                         size.encoder);
  }
  const std::vector<Value> stages =
      HgNet(s / "backbone", images, {.name = size.hgnet, .affine = true});
  if (size.tiny()) return LiteEncoder(s / "encoder", stages[2], size.encoder);
  return HybridEncoder(s / "encoder", {stages[2], stages[3]}, size.encoder);
}

Graph Build(const Config& config, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  Graph graph(mode);
  const Scope s(graph);
  DistributionDecoder(s / "decoder", Encode(s, Images(graph, input), size),
                      {.classes = config.classes,
                       .width = size.encoder.width,
                       .feed_forward = size.feed_forward,
                       .layers = size.layers,
                       .points = size.tiny()          ? std::vector{4, 2}
                                 : size.hgnet.empty() ? std::vector{3, 6, 3}
                                                      : std::vector{6, 6},
                       .activation = Activation::kSilu,
                       .queries = size.queries,
                       .light = true,
                       .tiny = size.tiny(),
                       .denoising = DenoisingShape::Of(config)});
  return graph;
}

Definition Define(const Config& config) {
  const bool has_hgnet = !RowOf(kSizes, config).hgnet.empty();
  Definition definition = QueryDetector(std::bind_front(Build, config), {.imagenet = !has_hgnet},
                                        {.classes = config.classes});
  if (has_hgnet) definition.float_in_w8a8 = {kHgNetStem};
  return definition;
}

}  // namespace

Family DeimV2() {
  return {"deimv2", SizesOf(kSizes), nullptr, Define, RecognizeDeimV2, nullptr, DeimV2Recipe};
}

}  // namespace libreyolo::models::deimv2
