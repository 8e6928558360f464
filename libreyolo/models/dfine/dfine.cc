// D-FINE, and the two families that train the same network differently.
#include "libreyolo/models/dfine/dfine.h"

#include <cmath>
#include "libreyolo/models/blocks/distribution_decoder.h"
#include "libreyolo/models/blocks/hgnet.h"
#include "libreyolo/models/blocks/hybrid_encoder.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/masks.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/dfine/recipe.h"
#include "libreyolo/models/dfine/upstream.h"
#include "libreyolo/tasks/segment/masks.h"

namespace libreyolo::models::dfine {
namespace {

using namespace graph;
using enum HybridEncoderOptions::Block;

struct Size {
  std::string_view name;
  int imgsz;
  std::string_view backbone;
  HybridEncoderOptions encoder;
  int width, layers;  // The decoder's sizes.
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

// Adds the chance that each pixel at stride 4 belongs to each of the last layer's queries. For
// training, it adds the two factors of every layer's logits instead.
void AddMasks(const Scope& s, const std::vector<Value>& maps, const std::vector<Value>& layers) {
  const Scope decoder = s / "mask_decoder";
  const int width = layers[0].features(), height = maps[0].height(), columns = maps[0].width();
  std::optional<Value> sum;
  for (int i = 0; i < std::ssize(maps); ++i) {
    const Value level =
        Resize(GroupNorm(decoder / "bn" / i, Conv(decoder / "lateral" / i, maps[i], width)), height,
               columns);
    sum = sum ? *sum + level : level;
  }
  Value x = Relu(
      GroupNorm(decoder / "fusion_norm", Conv(decoder / "fusion_conv", *sum, width, {.size = 3})));
  x = Relu(GroupNorm(decoder / "bn1", Conv(decoder / "up_conv", Resize(x, 2 * height, 2 * columns),
                                           width, {.size = 3})));
  const auto embedded = [&](Value queries, bool again) {
    return Mlp((s / "mask_head").Again(again), queries, {width, width, width}) *
           (1 / std::sqrt(static_cast<float>(width)));
  };
  if (!s.training())
    return s.graph().AddOutput("pred_masks",
                               Sigmoid(MaskProducts(embedded(layers.back(), false), x)));
  for (int i = 0; i < std::ssize(layers); ++i)
    AddMaskFactors(std::to_string(i), embedded(layers[i], i > 0), x);
}

// Resized by way of the input's size, and cut to the box.
void AddBoxedMask(const RawOutputs& raw, int query, Detection& detection, Results& results) {
  const View& chances = raw.outputs[2];
  const auto taps = [&](int axis, int input, int image) {
    return Chained(LinearTaps(chances.side(axis), input), LinearTaps(input, image));
  };
  results.masks.push_back(
      MaskAbove(chances, query, taps(2, raw.input_size.height, raw.original_size.height),
                taps(3, raw.input_size.width, raw.original_size.width), 0.5f, &detection.box));
}

Graph Build(Variant variant, const Config& config, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  const bool large = size.layers == 6;
  const std::vector<int> points = size.name == "n" ? std::vector{6, 6} : std::vector{3, 6, 3};
  Graph graph(mode);
  const Scope s(graph);
  const std::vector<Value> stages =
      HgNet(s / "backbone", Images(graph, input),
            {size.backbone, !large, large || !variant.trains_small_stems, large});
  std::vector<Value> maps =
      HybridEncoder(s / "encoder", {stages.end() - std::ssize(points), stages.end()}, size.encoder);
  const std::vector<Value> layers = DistributionDecoder(s / "decoder", maps,
                                                        {.classes = config.classes,
                                                         .width = size.width,
                                                         .feed_forward = 4 * size.width,
                                                         .layers = size.layers,
                                                         .points = points,
                                                         .activation = variant.activation,
                                                         .reg_scale = size.reg_scale,
                                                         .denoising = DenoisingShape::Of(config)});
  if (config.task == TaskId::kSegment) {
    if (maps.size() == 2) maps.insert(maps.begin(), stages[1]);
    AddMasks(s / "decoder", maps, layers);
  }
  return graph;
}

template <Variant kVariant>
Definition Define(const Config& config) {
  Definition definition =
      QueryDetector(std::bind_front(Build, kVariant, config), {}, {.classes = config.classes});
  definition.unused_tensors.push_back("encoder.feature_projector.");  // Only distillation uses it.
  definition.float_in_w8a8 = {kHgNetStem};
  return config.task == TaskId::kSegment ? WithMore(definition, AddBoxedMask) : definition;
}

}  // namespace

Family Dfine() {
  return {"dfine",        SizesOf(kSizes, {TaskId::kDetect, TaskId::kSegment}),
          nullptr,        Define<Variant{Activation::kRelu, false}>,
          RecognizeDfine, nullptr,
          DfineRecipe};
}

Family Deim() {
  return {"deim",        SizesOf(kSizes), nullptr,   Define<Variant{Activation::kSilu, true}>,
          RecognizeDeim, nullptr,         DeimRecipe};
}

Family RtDetrV4() {
  Family family = {
      "rtdetrv4",        SizesOf(kSizes), nullptr,       Define<Variant{Activation::kSilu, false}>,
      RecognizeRtDetrV4, nullptr,         RtDetrV4Recipe};
  family.sizes.erase(family.sizes.begin());
  return family;
}

}  // namespace libreyolo::models::dfine
