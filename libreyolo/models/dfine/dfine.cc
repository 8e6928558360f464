// D-FINE, and the two families that train the same network differently.
#include "libreyolo/models/dfine/dfine.h"

#include "libreyolo/models/blocks/distribution_decoder.h"
#include "libreyolo/models/blocks/hgnet.h"
#include "libreyolo/models/blocks/hybrid_encoder.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/dfine/upstream.h"

namespace libreyolo::models {
namespace {

using namespace graph;
using enum HybridEncoderOptions::Block;

struct Size {
  std::string_view name;
  int imgsz;
  std::string_view backbone;
  HybridEncoderOptions encoder;
  int width, layers;  // Of the decoder.
  float reg_scale = 4;
};

constexpr Size kSizes[] = {
    {"n", 640, "B0", {kElan, 128, 21, 2, 512}, 128, 3},
    {"s", 640, "B0", {kElan, 256, 64, 1, 1024}, 256, 3},
    {"m", 640, "B2", {kElan, 256, 128, 2, 1024}, 256, 4},
    {"l", 640, "B4", {kElan, 256, 128, 3, 1024}, 256, 6},
    {"x", 640, "B5", {kElan, 384, 192, 3, 2048}, 256, 6, 8},
};

struct Variant {
  Activation activation;
  bool trains_small_stems;
};

Graph Build(Variant variant, const Config& config, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  const bool large = size.layers == 6;
  const std::vector<int> points = size.name == "n" ? std::vector{6, 6} : std::vector{3, 6, 3};
  Graph graph(mode);
  const Scope s(graph);
  const std::vector<Value> stages =
      HgNet(s / "backbone", Images(graph, input),
            {size.backbone, !large, large || !variant.trains_small_stems, large});
  DistributionDecoder(
      s / "decoder",
      HybridEncoder(s / "encoder", {stages.end() - std::ssize(points), stages.end()}, size.encoder),
      {.classes = config.classes,
       .width = size.width,
       .feed_forward = 4 * size.width,
       .layers = size.layers,
       .points = points,
       .activation = variant.activation,
       .reg_scale = size.reg_scale,
       .denoising = DenoisingShape::Of(config)});
  return graph;
}

template <Variant kVariant>
Definition Define(const Config& config) {
  Definition definition =
      QueryDetector(std::bind_front(Build, kVariant, config), {}, {.classes = config.classes});
  definition.unused_tensors.push_back("encoder.feature_projector.");  // Only distillation uses it.
  return definition;
}

}  // namespace

Family Dfine() {
  return {"dfine", SizesOf(kSizes), nullptr, Define<Variant{Activation::kRelu, false}>,
          RecognizeDfine};
}

Family Deim() {
  return {"deim", SizesOf(kSizes), nullptr, Define<Variant{Activation::kSilu, true}>,
          RecognizeDeim};
}

Family RtDetrV4() {
  Family family = {"rtdetrv4", SizesOf(kSizes), nullptr, Define<Variant{Activation::kSilu, false}>,
                   RecognizeRtDetrV4};
  family.sizes.erase(family.sizes.begin());
  return family;
}

}  // namespace libreyolo::models
