// RT-DETR, and its second version, which differs at inference only in a few names.
#include "libreyolo/models/rtdetr/rtdetr.h"

#include <numbers>
#include <optional>
#include <string>
#include "libreyolo/models/blocks/denoising.h"
#include "libreyolo/models/blocks/hgnet.h"
#include "libreyolo/models/blocks/hybrid_encoder.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/resnet.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/rtdetr/recipe.h"
#include "libreyolo/models/rtdetr/upstream.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo::models::rtdetr {
namespace {

using namespace graph;
using enum HybridEncoderOptions::Block;

struct Size {
  std::string_view name;
  int imgsz;
  int resnet_depth;
  std::string_view hgnet;
  HybridEncoderOptions encoder;
  int layers, answering_layers;  // Decoder layers. Later ones only help in training.
};

constexpr Size kSizes[] = {
    {"r18", 640, 18, "", {kCsp, 256, 128, 3, 1024}, 3, 3},
    {"r34", 640, 34, "", {kCsp, 256, 128, 3, 1024}, 4, 4},
    {"r50", 640, 50, "", {kCsp, 256, 256, 3, 1024}, 6, 6},
    {"r50m", 640, 50, "", {kCsp, 256, 128, 3, 1024}, 6, 3},
    {"r101", 640, 101, "", {kCsp, 384, 384, 3, 2048}, 6, 6},
    {"l", 640, 0, "B4", {kCsp, 256, 256, 3, 1024}, 6, 6},
    {"x", 640, 0, "B5", {kCsp, 384, 384, 3, 2048}, 6, 6},
};

constexpr HybridEncoderOptions RotatedEncoder(int width, int inner, int depth, int feed_forward) {
  return {.block = kCsp,
          .width = width,
          .inner = inner,
          .depth = depth,
          .feed_forward = feed_forward,
          .identity = true};
}

constexpr Size kRotatedSizes[] = {
    {"n", 1024, 0, "B0", RotatedEncoder(128, 43, 2, 512), 3, 3},
    {"s", 1024, 0, "B0", RotatedEncoder(224, 112, 1, 1024), 3, 3},
    {"m", 1024, 0, "B2", RotatedEncoder(256, 256, 2, 1024), 3, 3},
    {"l", 1024, 0, "B4", RotatedEncoder(256, 256, 2, 1024), 4, 4},
    {"x", 1024, 0, "B5", RotatedEncoder(384, 384, 2, 2048), 4, 4},
};

constexpr int kQueries = 300, kFeedForward = 1024;
constexpr float kPi = std::numbers::pi_v<float>;

// A rotated box has its angle, in half turns, as a fifth number. Its samples spread along its
// diagonal.
Value SampledArea(Value boxes) {
  if (boxes.features() == 4) return boxes;
  const Value angle = Features(boxes, 4, 5) * kPi, sine = Sin(angle), cosine = Sin(angle + kPi / 2);
  const Value width = Features(boxes, 2, 3), height = Features(boxes, 3, 4);
  return Concat(
      {Features(boxes, 0, 2), cosine * width - sine * height, sine * width + cosine * height}, 2);
}

Value Layer(const Scope& s, Value x, Value positions, Value boxes, const Memory& memory,
            std::optional<Value> mask, bool v2) {
  DeclareDropouts(s, {"dropout1", "dropout2", "dropout3", "dropout4"});
  x = LayerNorm(s / "norm1", AddSelfAttention(s, x, positions, mask));
  const std::vector<int> points =
      memory.levels.size() == 2 ? std::vector{6, 6} : std::vector{4, 4, 4};
  x = x + DeformableAttention(s / "cross_attn", x + positions, SampledArea(boxes), memory,
                              {.points = points, .stores_scales = v2});
  x = AddFeedForward(s, LayerNorm(s / "norm2", x), kFeedForward, {.activation_is_module = v2});
  return LayerNorm(s / "norm3", x);
}

void Decoder(const Scope& s, std::vector<Value> maps, const Size& size, const Config& config,
             bool v2) {
  const bool rotated = config.task == TaskId::kObb;
  const int classes = config.classes, width = rotated ? size.encoder.width : 256;
  const std::vector<int> box_head = {width, width, rotated ? 5 : 4};
  for (int i = 0; i < std::ssize(maps); ++i)
    maps[i] = ConvNorm(s / "input_proj" / i, maps[i], width);
  const Memory memory(maps);
  const Anchors anchors(memory);
  if (v2 && !rotated) {  // Python keeps these in its checkpoints.
    anchors.logits.Named((s / "anchors").name());
    anchors.valid.Named((s / "valid_mask").name());
  }
  const Value class_embedding = Embedding(s / "denoising_class_embed", classes + 1, width);

  Value candidates =
      Linear(s / "enc_output" / (v2 ? "proj" : "0"), memory.tokens * anchors.valid, width);
  candidates = LayerNorm(s / "enc_output" / (v2 ? "norm" : "1"), candidates);
  const Value token_scores = ClassScores(s / "enc_score_head", candidates, classes);
  const Value chosen = BestTokens(token_scores, kQueries);
  Value x = Gather(candidates, chosen);
  const Value start = rotated ? Concat({anchors.logits, anchors.valid * 0}, 2) : anchors.logits;
  Value boxes = Sigmoid(Mlp(s / "enc_bbox_head", x, box_head) + Gather(start, chosen));
  if (s.training()) AddStageOutputs("encoder", Gather(token_scores, chosen), boxes);
  x = Detach(x);
  boxes = Detach(boxes);
  const std::optional<Value> mask =
      AddNoisyQueries(class_embedding, DenoisingShape::Of(config), x, boxes);

  Value attached = boxes;  // Through these, a layer's loss also corrects the layer before it.
  for (int i = 0; i < size.layers; ++i) {
    const Value positions = Mlp((s / "query_pos_head").Again(i > 0), boxes, {2 * width, width});
    x = Layer(s / "decoder.layers" / i, x, positions, boxes, memory, mask, v2);
    const Value change = Mlp(s / "dec_bbox_head" / i, x, box_head);
    const Value moved = Sigmoid(change + InverseSigmoid(boxes));
    const Value logits = ClassScores(s / "dec_score_head" / i, x, classes);
    if (s.training()) {
      AddStageOutputs(std::to_string(i), logits, Sigmoid(change + InverseSigmoid(attached)));
    } else if (i + 1 == size.answering_layers) {
      AddQueryOutputs(logits, moved);
    }
    attached = moved;
    boxes = Detach(moved);
  }
}

void BuildRotated(const Scope& s, Value images, const Config& config) {
  const Size& size = RowOf(kRotatedSizes, config);
  const std::vector<Value> stages =
      HgNet(s / "backbone", images, {.name = size.hgnet, .affine = size.layers == 3});
  Decoder(s / "decoder",
          HybridEncoder(s / "encoder", {stages.begin() + (size.name == "n" ? 2 : 1), stages.end()},
                        size.encoder),
          size, config, true);
}

void AddRotatedBox(const RawOutputs& raw, int query, Detection& detection, Results& results) {
  const View& boxes = raw.outputs[1];
  const float width = static_cast<float>(raw.input_size.width) / raw.placement.scale_x,
              height = static_cast<float>(raw.input_size.height) / raw.placement.scale_y;
  results.rotated_boxes.push_back({boxes(query, 0) * width, boxes(query, 1) * height,
                                   boxes(query, 2) * width, boxes(query, 3) * height,
                                   boxes(query, 4) * kPi});
  detection.box = BoundsOf(CornersOf(results.rotated_boxes.back()));
}

Graph Build(bool v2, const Config& config, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  Graph graph(mode);
  const Scope s(graph);
  const Value images = Images(graph, input);
  const std::vector<Value> stages =
      size.hgnet.empty()
          ? ResNetD(s / "backbone", images, size.resnet_depth, size.resnet_depth >= 50)
          : HgNet(s / "backbone", images,
                  {.name = size.hgnet,
                   .frozen_stem = true,
                   .frozen_norms = true,
                   .paddle_names = true});
  Decoder(s / "decoder",
          HybridEncoder(s / "encoder", {stages.begin() + 1, stages.end()}, size.encoder), size,
          config, v2);
  return graph;
}

template <bool kV2>
Definition Define(const Config& config) {
  if (config.task == TaskId::kObb) {
    Definition definition =
        QueryDetector(OneNetwork(config, BuildRotated)[0].build, {}, {.classes = config.classes});
    definition.preprocessing = {.divisor = 255, .rounds = true, .pad = 0};
    return WithMore(definition, AddRotatedBox);
  }
  Definition definition =
      QueryDetector(std::bind_front(Build, kV2, config), {.filter = ResizeFilter::kOpenCvBilinear},
                    {.classes = config.classes});
  if (!RowOf(kSizes, config).hgnet.empty()) definition.float_in_w8a8 = {kHgNetStem};
  return definition;
}

}  // namespace

Family RtDetr() {
  return {"rtdetr",        SizesOf(kSizes), nullptr,     Define<false>,
          RecognizeRtDetr, nullptr,         RtDetrRecipe};
}

Family RtDetrV2() {
  Family family = {"rtdetrv2",        SizesOf(kSizes), nullptr,      Define<true>,
                   RecognizeRtDetrV2, nullptr,         RtDetrRecipe, {TaskId::kObb}};
  std::erase_if(family.sizes, [](const Family::Size& size) { return !size.name.starts_with('r'); });
  std::ranges::copy(SizesOf(kRotatedSizes, {TaskId::kObb}), std::back_inserter(family.sizes));
  return family;
}

}  // namespace libreyolo::models::rtdetr
