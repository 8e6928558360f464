#include "libreyolo/models/grounding_dino/grounding_dino.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/models/blocks/deformable.h"
#include "libreyolo/models/blocks/swin.h"
#include "libreyolo/models/blocks/text_tower.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/grounding_dino/captions.h"
#include "libreyolo/models/grounding_dino/upstream.h"
#include "libreyolo/tasks/detect/candidates.h"

namespace libreyolo::models::grounding_dino {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, width, depth, window;  // The last three are Swin's.
};

constexpr Size kSizes[] = {{"t", 800, 96, 6, 7}, {"b", 800, 128, 18, 12}};
constexpr int kWidth = kDeformableWidth, kQueries = 900, kFeedForward = 2048;
constexpr char kBert[] = "text_backbone";
constexpr std::array<std::string_view, 4> kProjections = {"query", "key", "value", "out_proj"};

Value AddMlp(const Scope& s, Value x, int hidden) {
  return x + Linear(s / "fc2", Relu(Linear(s / "fc1", x, hidden)), kWidth);
}

// Pixels attend to words and words to pixels, by the same scores.
void Fuse(const Scope& s, Value& pixels, Value& words) {
  pixels = LayerNorm(s / "layer_norm_vision", pixels);
  words = LayerNorm(s / "layer_norm_text", words);
  const auto heads = [&](const char* name, Value x) {
    return SplitHeads(Linear(s / "attn" / name, x, kFeedForward / 2), 4);
  };
  const auto add = [&](const std::string& side, Value& x, Value query, Value key, Value value) {
    const Value change = Linear(s / ("attn.out_" + side + "_proj"),
                                JoinHeads(Attention(query, key, value).Named(s.name())), kWidth);
    x = x + change * s.DeclareParameter(side + "_param", {kWidth}, Initializer::Constant(1e-4f));
  };
  const Value pixel_keys = heads("vision_proj", pixels), word_keys = heads("text_proj", words),
              pixel_values = heads("values_vision_proj", pixels),
              word_values = heads("values_text_proj", words);
  add("text", words, word_keys, pixel_keys, pixel_values);
  add("vision", pixels, pixel_keys, word_keys, word_values);
}

// Returns the words.
Value Encode(const Scope& s, Memory& memory, Value positions, const Caption& caption, int layers) {
  const BertText& text = caption.text;
  const int count = static_cast<int>(text.ids.size());
  const Value places =
      SineEmbedding(Table(s.graph(), {1, count, 1}, [&](int i) { return text.places[i]; }), kWidth);
  const Value mask = Table(s.graph(), {1, 1, count, count},
                           [&](int i) { return text.MaskAt(i / count, i % count); }),
              centres = CentresOf(memory);
  Value words = ForEachImage(Constant(s.graph(), caption.encoded), memory.tokens);
  Value& pixels = memory.tokens;
  for (int i = 0; i < layers; ++i) {
    const Scope of_words = s / i / "text_enhancer_layer", of_pixels = s / i / "deformable_layer";
    Fuse(s / i / "fusion_layer", pixels, words);
    const Value placed = words + places;
    words = LayerNorm(of_words / "layer_norm_before",
                      words + ProjectedAttention(of_words / "self_attn", placed, placed, words,
                                                 {.heads = 4, .names = kProjections}, mask));
    words = LayerNorm(of_words / "layer_norm_after", AddMlp(of_words, words, kFeedForward / 2));
    pixels =
        LayerNorm(of_pixels / "self_attn_layer_norm",
                  pixels + Sampled(of_pixels / "self_attn", pixels + positions, centres, memory));
    pixels = LayerNorm(of_pixels / "final_layer_norm", AddMlp(of_pixels, pixels, kFeedForward));
  }
  return words;
}

void Decode(const Scope& s, const Memory& memory, Value words, const Config& config, int caption) {
  const std::vector<int> box_head = {kWidth, kWidth, 4};
  const ProjectedOptions attention = {.heads = 8, .names = kProjections};
  const int layers = config.Setting("layers", kDeformableLayers);
  const bool shared = config.Setting("box_heads", 1) == 1;
  const Anchors anchors(memory);
  const Value candidates = Candidates(s, memory, anchors),
              chosen = BestTokens(Products(candidates, words), kQueries);
  Value boxes = Sigmoid(Mlp(s / "encoder_output_bbox_embed", Gather(candidates, chosen), box_head) +
                        Gather(anchors.logits, chosen));
  Value x = ForEachImage(Reshape(Slice(Embedding(s / "query_position_embeddings", kQueries, kWidth),
                                       0, 0, chosen.dim(1)),
                                 {1, chosen.dim(1), kWidth}),
                         words);
  for (int i = 0; i < layers; ++i) {
    const Scope at = s / "decoder.layers" / i;
    const Value positions = Mlp((s / "decoder.reference_points_head").Again(i > 0),
                                PlaceEmbedding(boxes, kWidth / 2), {kWidth, kWidth}),
                placed = x + positions;
    x = LayerNorm(at / "self_attn_layer_norm",
                  x + ProjectedAttention(at / "self_attn", placed, placed, x, attention));
    x = LayerNorm(
        at / "encoder_attn_text_layer_norm",
        x + ProjectedAttention(at / "encoder_attn_text", x + positions, words, words, attention));
    x = LayerNorm(at / "encoder_attn_layer_norm",
                  x + Sampled(at / "encoder_attn", x + positions, boxes, memory));
    x = LayerNorm(at / "final_layer_norm", AddMlp(at, x, kFeedForward));
    if (i + 1 == layers) x = LayerNorm(s / "decoder.layer_norm", x);
    boxes = Sigmoid(Mlp((s / "bbox_embed" / (shared ? 0 : i)).Again(shared && i > 0), x, box_head) +
                    InverseSigmoid(boxes));
  }
  s.graph().AddOutput(absl::StrCat("logits.", caption), Products(x, words));
  s.graph().AddOutput(absl::StrCat("boxes.", caption), boxes);
}

// The captions share the backbone's work.
Graph BuildDetector(const Config& config, const Captions& captions, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  Graph graph(mode);
  const Scope s(graph);
  const std::vector<Value> maps =
      SwinBackbone(s / "backbone", Images(graph, input), size.width, size.depth, size.window,
                   /*first=*/1, /*fused=*/true);
  const auto [projected, positions] = ProjectLevels(
      s / "input_proj_vision", s.DeclareParameter("level_embed", {4, kWidth}, {-1, 1}), maps,
      {4, kFeedForward, 1, 20});
  for (int i = 0; i < std::ssize(captions.all); ++i) {
    Memory memory = projected;
    const Value words = Encode(s.Again(i > 0) / "encoder.layers", memory, positions,
                               captions.all[i], config.Setting("layers", kDeformableLayers));
    Decode(s.Again(i > 0), memory, words, config, i);
  }
  return graph;
}

Graph BuildText(const Config& config, ImageSize input, Mode mode) {
  Graph graph(mode);
  const Scope s(graph);
  graph.AddOutput("words", Linear(s / "text_projection",
                                  Bert(s / kBert, input.width, config.Setting("text_layers", 12),
                                       config.Setting("vocabulary", kBertVocabulary)),
                                  kWidth));
  return graph;
}

// imgsz is the shorter side, and the longer is at most 1333 for each 800 of it. An export has one
// size, to which the image is stretched.
absl::Status Predict(const Captions& captions, Runner& runner, const ImageView& image,
                     const PredictOptions& options, Results& results) {
  const int shorter = std::min(runner.imgsz.height, runner.imgsz.width);
  const int longer = std::min(shorter * 1333 / 800, kMaxInputSide);
  const ImageSize inner = runner.fixed ? runner.imgsz : BoundedSize(image.size(), shorter, longer);
  const ImageSize input = {(inner.height + 3) / 4 * 4, (inner.width + 3) / 4 * 4};
  const auto fill = [&](float* values) {
    PlaceImage(TorchResized(image, inner), {}, true, std::nullopt, input, values, runner.pool);
  };
  return runner.Run(0, input, fill, [&](std::span<const View> outputs) {
    std::vector<Detection> found;
    for (const Caption& caption : captions.all) {
      std::vector<float> scores(caption.pieces.size());
      for (int query = 0; query < outputs[0].side(1); ++query) {
        for (int i = 0; float& score : scores) score = 1 / (1 + std::exp(-outputs[0](query, i++)));
        const float best = std::ranges::max(scores);
        if (std::isnan(best)) return NotANumber();
        const int id =
            best > static_cast<float>(options.conf)
                ? captions.ClassOf(caption, scores, static_cast<float>(options.text_threshold))
                : -1;
        if (id >= 0) found.push_back({BoxOf(outputs[1], query, image.size()), best, id});
      }
      outputs = outputs.subspan(2);
    }
    LY_ASSIGN_OR_RETURN(results.detections, KeepBest(std::move(found), image.size(), options));
    return absl::OkStatus();
  });
}

void UseCaptions(const Config& config, const Captions& captions, Definition& definition) {
  definition.networks[0].build = std::bind_front(BuildDetector, config, captions);
  definition.predict = std::bind_front(Predict, captions);
  definition.host_keys = {{"captions", DescribeCaptions(captions)}};
}

absl::StatusOr<Definition> Define(const Config& config) {
  const auto set_classes = [=](const Texts& texts, Definition& definition) {
    LY_ASSIGN_OR_RETURN(Captions captions, WriteCaptions(texts));
    for (Caption& caption : captions.all) {
      LY_ASSIGN_OR_RETURN(caption.encoded, RunBert(texts.runner, kBert, caption.text));
    }
    UseCaptions(config, captions, definition);
    return absl::OkStatus();
  };
  const Captions blank = {
      {{.text = {{0}, {0}, {0}}, .encoded = Tensor::Zeros(DType::kFloat32, {1, 1, kWidth})}}};
  Definition definition = {
      .networks = {{"detector", std::bind_front(BuildDetector, config, blank)},
                   {"text", std::bind_front(BuildText, config), {1, 1}}},
      .preprocessing = {.divisor = 255},
      .text = TextEncoder{text::WordPieces, {"vocab.txt", "tokenizer.json"}, "", set_classes},
      .stride = 4,
      .unused_tensors = {kSwinIndices, ".position_ids", "backbone.swin.layernorm.",
                         "text_backbone.pooler."}};
  if (config.exported) {
    LY_ASSIGN_OR_RETURN(Captions captions, ReadCaptions(config.extras["captions"], config.classes));
    for (Caption& caption : captions.all)
      caption.encoded = Tensor::Zeros(DType::kFloat32, {1, std::ssize(caption.pieces), kWidth});
    UseCaptions(config, captions, definition);
  }
  return definition;
}

void Infer(const Checkpoint& checkpoint, Config& config) {
  InferTextSettings(checkpoint.tensors, "text_backbone.embeddings.word_embeddings.weight",
                    "text_backbone.encoder.layer.", config);
  SetIfSane(config, "layers", CountUnder(checkpoint.tensors, "encoder.layers."), 100);
  SetIfSane(config, "box_heads", CountUnder(checkpoint.tensors, "bbox_embed."), 100);
}

}  // namespace

Family GroundingDino() {
  return {"grounding_dino", SizesOf(kSizes), Infer, Define, RecognizeGroundingDino};
}

}  // namespace libreyolo::models::grounding_dino
