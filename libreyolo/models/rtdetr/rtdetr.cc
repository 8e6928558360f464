// RT-DETR, and its second version, which differs at inference only in a few names.
#include "libreyolo/models/rtdetr/rtdetr.h"

#include "libreyolo/models/blocks/hgnet.h"
#include "libreyolo/models/blocks/hybrid_encoder.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/resnet.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/rtdetr/upstream.h"

namespace libreyolo::models {
namespace {

using namespace graph;
using enum HybridEncoderOptions::Block;

struct Size {
  std::string_view name;
  int imgsz;
  int resnet_depth;
  std::string_view hgnet;
  HybridEncoderOptions encoder;
  int layers, answering_layers;  // Of the decoder. Later ones only help in training.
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

constexpr int kWidth = 256, kQueries = 300;

Value Layer(const Scope& s, Value x, Value positions, Value boxes, const Memory& memory, bool v2) {
  DeclareDropouts(s, {"dropout1", "dropout2", "dropout3", "dropout4"});
  x = LayerNorm(s / "norm1", AddSelfAttention(s, x, positions));
  x = x + DeformableAttention(s / "cross_attn", x + positions, boxes, memory,
                              {.points = {4, 4, 4}, .stores_scales = v2});
  x = AddFeedForward(s, LayerNorm(s / "norm2", x), 4 * kWidth, {.activation_is_module = v2});
  return LayerNorm(s / "norm3", x);
}

void Decoder(const Scope& s, std::vector<Value> maps, const Size& size, int classes, bool v2) {
  for (int i = 0; i < std::ssize(maps); ++i)
    maps[i] = ConvNorm(s / "input_proj" / i, maps[i], kWidth);
  const Memory memory(maps);
  const Anchors anchors(memory);
  Embedding(s / "denoising_class_embed", classes + 1, kWidth);
  Value candidates =
      Linear(s / "enc_output" / (v2 ? "proj" : "0"), memory.tokens * anchors.valid, kWidth);
  candidates = LayerNorm(s / "enc_output" / (v2 ? "norm" : "1"), candidates);
  const Value chosen = BestTokens(ClassScores(s / "enc_score_head", candidates, classes), kQueries);
  Value x = Gather(candidates, chosen);
  Value boxes =
      Sigmoid(Mlp(s / "enc_bbox_head", x, {kWidth, kWidth, 4}) + Gather(anchors.logits, chosen));
  for (int i = 0; i < size.layers; ++i) {
    const Value positions = Mlp((s / "query_pos_head").Again(i > 0), boxes, {2 * kWidth, kWidth});
    x = Layer(s / "decoder.layers" / i, x, positions, boxes, memory, v2);
    boxes = Sigmoid(Mlp(s / "dec_bbox_head" / i, x, {kWidth, kWidth, 4}) + InverseSigmoid(boxes));
    const Value logits = ClassScores(s / "dec_score_head" / i, x, classes);
    if (i + 1 == size.answering_layers) AddQueryOutputs(logits, boxes);
  }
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
          config.classes, v2);
  return graph;
}

template <bool kV2>
Definition Define(const Config& config) {
  return QueryDetector(std::bind_front(Build, kV2, config),
                       {.filter = ResizeFilter::kOpenCvBilinear}, {.classes = config.classes});
}

}  // namespace

Family RtDetr() { return {"rtdetr", SizesOf(kSizes), nullptr, Define<false>, RecognizeRtDetr}; }

Family RtDetrV2() {
  Family family = {"rtdetrv2", SizesOf(kSizes), nullptr, Define<true>, RecognizeRtDetrV2};
  std::erase_if(family.sizes, [](const Family::Size& size) { return !size.name.starts_with('r'); });
  return family;
}

}  // namespace libreyolo::models
