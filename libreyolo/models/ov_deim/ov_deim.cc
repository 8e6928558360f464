#include "libreyolo/models/ov_deim/ov_deim.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/models/blocks/hybrid_encoder.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/text_tower.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/blocks/vit_backbone.h"

namespace libreyolo::models::ov_deim {

namespace {

using namespace graph;
using enum VitBackboneOptions::Kind;
using enum HybridEncoderOptions::Block;

struct Size {
  std::string_view name;
  int imgsz;
  VitBackboneOptions vit;
  HybridEncoderOptions encoder;
  int feed_forward;  // The decoder's hidden width.
};

constexpr Size kSizes[] = {
    {"s", 640, {kDistilled, 192}, {kActivatedElan, 192, 32, 2, 512}, 512},
    {"m", 640, {kDistilled, 256}, {kActivatedElan, 256, 85, 3, 512}, 512},
    {"l", 640, {kDinoV3, 384, 32}, {kActivatedElan, 224, 112, 3, 896}, 1792}};
constexpr int kQueries = 300, kLayers = 4, kTextWidth = 512;
constexpr float kEps = 1e-12f, kPad = 114;
constexpr TextTower kTower = {
    .table = "text_encoder.token_embedding.weight", .context = 77, .prepare = text::Tidied};

Value Gated(const Scope& s, Value x, int hidden) {
  const Value both = Linear(s / "w12", x, 2 * hidden);
  return Linear(s / "w3", Silu(Features(both, 0, hidden)) * Features(both, hidden, both.features()),
                x.features());
}

Graph BuildDetector(const Config& config, const Tensor& names, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  const int width = size.encoder.width;
  Graph graph(mode);
  const Scope top(graph), s = top / "decoder";
  const Memory memory(HybridEncoder(
      top / "encoder", VitBackbone(top / "backbone", Images(graph, input), size.vit, width),
      size.encoder));
  const Anchors anchors(memory);
  const auto mlp = [&](const Scope& at, Value in, int outputs) {
    return Mlp(at, in, {width, width, outputs}, {Activation::kSilu});
  };
  const auto scores = [&](const Scope& at, Value in) {
    const Value bias = at.DeclareParameter("lang_bias", {}, Initializer::Constant(-4.6f)),
                scale = at.DeclareParameter("lang_scale", {}, Initializer::Constant(2.7f));
    return Linear(UnitLength(in), Constant(graph, names), std::nullopt) * Exp(scale) + bias;
  };
  const Value candidates = memory.tokens * anchors.valid,
              chosen = BestTokens(scores(s / "enc_score_head", candidates), kQueries);
  Value x = Gather(candidates, chosen),
        boxes = Sigmoid(mlp(s / "enc_bbox_head", x, 4) + Gather(anchors.logits, chosen));
  const Value positions = mlp(s / "query_pos_head", boxes, width);
  for (int i = 0; i < kLayers; ++i) {
    const Scope at = s / "decoder.layers" / i;
    x = RmsNorm(at / "norm1", AddSelfAttention(at, x, positions), kEps);
    x = RmsNorm(at / "norm2",
                x + DeformableAttention(at / "cross_attn", x + positions, boxes, memory,
                                        {.points = {4, 6, 4}, .projects = false}),
                kEps);
    x = RmsNorm(at / "norm3", x + Gated(at / "ffn", x, size.feed_forward), kEps);
    boxes = Sigmoid(mlp(s / "dec_bbox_head" / i, x, 4) + InverseSigmoid(boxes));
    const Value logits = scores(s / "dec_score_head" / i, x);
    if (i + 1 == kLayers) AddQueryOutputs(logits, boxes);
  }
  return graph;
}

Graph BuildText(const Config& config, ImageSize input, Mode mode) {
  const Initializer small = {-0.07f, 0.07f};
  Graph graph(mode);
  const Scope s = Scope(graph) / "text_encoder", adapter = Scope(graph) / "text_adapter";
  Value x = EmbeddedTokens(s / "token_embedding", config.Setting("vocabulary", kClipVocabulary),
                           kTextWidth, input);
  x = x + Slice(s.DeclareParameter("positional_embedding", {kTower.context, kTextWidth}, small), 0,
                0, input.width);
  const Value mask = CausalMask(x);
  for (int i = 0; i < config.Setting("text_layers", 12); ++i) {
    const Scope at = s / "transformer.resblocks" / i;
    const Value normed = LayerNorm(at / "ln_1", x);
    x = x + MultiheadAttention(at / "attn", normed, normed, normed, 8, mask);
    x = x + Linear(at / "mlp.c_proj",
                   Gelu(Linear(at / "mlp.c_fc", LayerNorm(at / "ln_2", x), 4 * kTextWidth)),
                   kTextWidth);
  }
  const Value projection =
      Permute(s.DeclareParameter("text_projection", {kTextWidth, kTextWidth}, small), {1, 0});
  x = UnitLength(Linear(LayerNorm(s / "ln_final", x), projection, std::nullopt));
  x = x + Gated(adapter / "layers.0", RmsNorm(adapter / "layers.0.norm", x, kEps), 2 * kTextWidth);
  graph.AddOutput("vectors", Linear(adapter / "proj_out", x, RowOf(kSizes, config).encoder.width));
  return graph;
}

Image Resized(const ImageView& image, ImageSize size, ThreadPool& pool) {
  if (size.width < image.width) return AreaShrunk(image, size, pool);
  std::vector<float> levels(int64_t{3} * size.height * size.width);
  Preprocess(image, {.filter = ResizeFilter::kOpenCvBilinear, .fit = Fit::kStretch}, size,
             levels.data(), pool);
  Image resized(size);
  std::ranges::transform(levels, resized.row(0),
                         [](float level) { return static_cast<uint8_t>(level); });
  return resized;
}

absl::Status Predict(Runner& runner, const ImageView& image, const PredictOptions& options,
                     Results& results) {
  const ImageSize input = runner.imgsz,
                  inner = FitImage(image.size(), {.rounds = true}, input).size;
  const auto half = [](int spare) { return static_cast<int>(std::lrint(spare / 2.0)); };
  const Placement at = {static_cast<float>(1.0 * inner.width / image.width),
                        static_cast<float>(1.0 * inner.height / image.height),
                        half(input.width - inner.width), half(input.height - inner.height)};
  const auto fill = [&](float* values) {
    PlaceImage(Resized(image, inner, runner.pool), at, true, kPad, input, values, runner.pool);
  };
  return runner.Run(0, input, fill, [&](std::span<const View> outputs) {
    LY_ASSIGN_OR_RETURN(std::vector<Detection> found,
                        DecodeQueries(outputs[0], outputs[1], {.classes = outputs[0].side(2)},
                                      input, {.conf = options.conf, .max_det = kQueries}));
    for (auto& [box, confidence, id] : found) {
      for (float* x : {&box.x1, &box.x2}) *x = (*x - static_cast<float>(at.left)) / at.scale_x;
      for (float* y : {&box.y1, &box.y2}) *y = (*y - static_cast<float>(at.top)) / at.scale_y;
    }
    LY_ASSIGN_OR_RETURN(results.detections, KeepBest(std::move(found), image.size(), options));
    return absl::OkStatus();
  });
}

Definition Define(const Config& config) {
  const auto set_classes = [=](const Texts& texts, Definition& definition) {
    LY_ASSIGN_OR_RETURN(const Tensor names, EncodeNames(kTower, texts));
    definition.networks[0].build = std::bind_front(BuildDetector, config, names);
    return absl::OkStatus();
  };
  const Tensor blank_names = Tensor::Zeros(
      DType::kFloat32, {config.exported ? config.classes : 1, RowOf(kSizes, config).encoder.width});
  return {.networks = {{"detector", std::bind_front(BuildDetector, config, blank_names)},
                       {"text", std::bind_front(BuildText, config), {1, 1}}},
          .preprocessing = {.divisor = 255},
          .predict = Predict,
          .text = TextEncoder{text::BytePairs,
                              {"merges.txt"},
                              "hf://openai/clip-vit-base-patch32/merges.txt",
                              set_classes}};
}

void Infer(const Checkpoint& checkpoint, Config& config) {
  InferTextSettings(checkpoint.tensors, kTower.table, "text_encoder.transformer.resblocks.",
                    config);
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  const int64_t width = SideOf(tensors, "text_adapter.proj_out.weight");
  if (width == 0) return std::nullopt;
  return Recognized{.size = SizeBy(width, {{192, "s"}, {256, "m"}, {224, "l"}}),
                    .classes = 80,
                    .extras = {{"imgsz", 640}},
                    .keeps_precision = true};
}

}  // namespace

Family OvDeim() { return {"ov_deim", SizesOf(kSizes), Infer, Define, Recognize}; }

}  // namespace libreyolo::models::ov_deim
