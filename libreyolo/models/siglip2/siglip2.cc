#include "libreyolo/models/siglip2/siglip2.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/classifier.h"
#include "libreyolo/models/blocks/imagenet_names.h"
#include "libreyolo/models/blocks/text_tower.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models::siglip2 {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, patch, width, layers, heads, hidden;

  ClipOptions WithLayers(const Config& config, std::string_view setting) const {
    return {config.Setting(setting, layers), heads, hidden, /*tanh_gelu=*/true};
  }
};

constexpr Size kSizes[] = {{"b16", 256, 16, 768, 12, 12, 3072},
                           {"so400m", 384, 14, 1152, 27, 16, 4304}};
constexpr int kVocabulary = 256000;
constexpr char kTable[] = "text_model.embeddings.token_embedding.weight";
constexpr TextTower kForClasses = {kTable, 64, true, "a photo of a {}."},
                    kAsWritten = {kTable, 64, true};

// Without `names`, gives the image's vector.
Graph BuildImage(const Config& config, const std::optional<Tensor>& names, ImageSize input,
                 Mode mode) {
  const Size& size = RowOf(kSizes, config);
  const ClipOptions options = size.WithLayers(config, "layers");
  Graph graph(mode);
  const Scope top(graph), s = top / "vision_model", head = s / "head";
  const Value scale = top.DeclareParameter("logit_scale", {1}, Initializer::Constant(3)),
              bias = top.DeclareParameter("logit_bias", {1}, {});
  Value x = Tokens(PatchEmbedding(s / "embeddings.patch_embedding", Images(graph, input),
                                  size.width, size.patch));
  x = x + Embedding(s / "embeddings.position_embedding", x.dim(1), size.width);
  x = LayerNorm(s / "post_layernorm", ClipEncoder(s / "encoder", x, options), options.eps());
  const Value probe = ForEachImage(head.DeclareParameter("probe", {1, 1, size.width}, {-1, 1}), x);
  x = MultiheadAttention(head / "attention", probe, x, x, size.heads, {}, {.fused = false});
  x = UnitLength(x +
                 ClipMlp(head / "mlp", LayerNorm(head / "layernorm", x, options.eps()), options));
  if (names) x = Linear(x, Constant(graph, *names), std::nullopt) * Exp(scale) + bias;
  graph.AddOutput("output", Reshape(x, {x.batch(), x.features()}));
  return graph;
}

Graph BuildText(const Config& config, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  const ClipOptions options = size.WithLayers(config, "text_layers");
  Graph graph(mode);
  const Scope s = Scope(graph) / "text_model";
  Value x = EmbeddedTokens(s / "embeddings.token_embedding",
                           config.Setting("vocabulary", kVocabulary), size.width, input);
  x = ClipEncoder(s / "encoder",
                  x + Embedding(s / "embeddings.position_embedding", input.width, size.width),
                  options);
  graph.AddOutput("vectors", Linear(s / "head", LayerNorm(s / "final_layer_norm", x, options.eps()),
                                    size.width));
  return graph;
}

Definition Define(const Config& config) {
  constexpr Classification kHow = {
      .preprocessing = {.fit = Fit::kStretch, .divisor = 255, .around_zero = true},
      .squashes = true};
  const int side = config.Setting("side", RowOf(kSizes, config).imgsz);
  TextEncoder text = {text::SentencePieces,
                      {"tokenizer.model", "siglip2_tokenizer.model"},
                      "hf://google/siglip2-base-patch16-256/tokenizer.model",
                      nullptr,
                      std::bind_front(EncodeNames, kAsWritten)};
  std::optional<Tensor> blank_names;
  if (config.task == TaskId::kClassify) {
    if (config.exported)
      blank_names = Tensor::Zeros(DType::kFloat32, {config.classes, RowOf(kSizes, config).width});
    text.set_classes = [=](const Texts& texts, Definition& definition) {
      LY_ASSIGN_OR_RETURN(const Tensor names, EncodeNames(kForClasses, texts));
      definition.networks[0].build = std::bind_front(BuildImage, config, names);
      return absl::OkStatus();
    };
  }
  return {.networks = {{"image", std::bind_front(BuildImage, config, blank_names)},
                       {"text", std::bind_front(BuildText, config), {1, kAsWritten.context}}},
          .preprocessing = kHow.preprocessing,
          .predict = kHow,
          .text = text,
          .unused_tensors = {".position_ids"},
          .canvas = ImageSize{side, side}};
}

void Infer(const Checkpoint& checkpoint, Config& config) {
  InferTextSettings(checkpoint.tensors, kTable, "text_model.encoder.layers.", config);
  SetIfSane(config, "layers", CountUnder(checkpoint.tensors, "vision_model.encoder.layers."), 100);
  if (checkpoint.imgsz.width >= 16) SetIfSane(config, "side", checkpoint.imgsz.width, 1024);
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  const Size* size =
      std::ranges::find(kSizes, SideOf(tensors, "vision_model.head.probe", 2), &Size::width);
  if (size == std::end(kSizes) || !tensors.Find("logit_bias")) return std::nullopt;
  const int grid = static_cast<int>(
      std::sqrt(SideOf(tensors, "vision_model.embeddings.position_embedding.weight")));
  return Recognized{
      .size = std::string(size->name),
      .classes = std::ssize(kImageNetNames),
      .extras = {{"imgsz", grid == size->imgsz / size->patch ? size->imgsz : grid * size->patch}},
      .names = {std::begin(kImageNetNames), std::end(kImageNetNames)},
      .keeps_precision = true,
      .objection = SideOf(tensors, kTable) == 32000
                       ? "it is the first SigLIP, whose tokenizer differs. Use a SigLIP 2 model."
                       : ""};
}

}  // namespace

Family SigLip2() {
  return {"siglip2", SizesOf(kSizes, {TaskId::kClassify, TaskId::kEmbed}), Infer, Define,
          Recognize};
}

}  // namespace libreyolo::models::siglip2
