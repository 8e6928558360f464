#include "libreyolo/models/mobilesam/mobilesam.h"

#include <numbers>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/masks.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/mobilesam/prompts.h"
#include "libreyolo/models/mobilesam/tiny_vit.h"

namespace libreyolo::models::mobilesam {

namespace {

using namespace graph;

constexpr int kPixels = kSamGrid * kSamGrid, kMasks = 4;

Value PixelPositions(const Scope& s) {
  const Value rates = s.DeclareParameter("positional_encoding_gaussian_matrix", {2, kSamWidth / 2},
                                         {-2, 2}, Parameter::Role::kBuffer);
  const Value places = Table(s.graph(), {1, kPixels, 2}, [](int i) {
    const auto [row, column] = std::div(i / 2, kSamGrid);
    return 2 * std::numbers::pi * (2 * ((i % 2 ? row : column) + 0.5) / kSamGrid - 1);
  });
  const Value angles = Linear(places, Permute(rates, {1, 0}), std::nullopt);
  return Concat({Sin(angles), Sin(angles + std::numbers::pi_v<float> / 2)}, 2);
}

// Lets the prompt's tokens and the pixels attend to each other.
void Exchange(const Scope& s, Value& x, Value& pixels, Value pixel_positions) {
  constexpr ProjectedOptions kWide = {8, false}, kNarrow = {8, false, kSamWidth / 2};
  const Value positions = x;
  for (int i = 0; i < 2; ++i) {
    const Scope at = s / "layers" / i;
    const Value placed = i == 0 ? x : x + positions,
                mixed = ProjectedAttention(at / "self_attn", placed, placed, x, kWide);
    x = LayerNorm(at / "norm1", i == 0 ? mixed : x + mixed);
    const Value keys = pixels + pixel_positions;
    x = LayerNorm(at / "norm2", x + ProjectedAttention(at / "cross_attn_token_to_image",
                                                       x + positions, keys, pixels, kNarrow));
    x = LayerNorm(at / "norm3",
                  x + Linear(at / "mlp.lin2", Relu(Linear(at / "mlp.lin1", x, 2048)), kSamWidth));
    pixels = LayerNorm(at / "norm4", pixels + ProjectedAttention(at / "cross_attn_image_to_token",
                                                                 keys, x + positions, x, kNarrow));
  }
  x = LayerNorm(s / "norm_final_attn",
                x + ProjectedAttention(s / "final_attn_token_to_image", x + positions,
                                       pixels + pixel_positions, pixels, kNarrow));
}

Graph BuildDecoder(ImageSize size, Mode mode) {
  Graph graph(mode);
  const Scope prompts = Scope(graph) / "prompt_encoder", s = Scope(graph) / "mask_decoder";
  for (int i = 0; i < 4; ++i) Embedding(prompts / "point_embeddings" / i, 1, kSamWidth);
  Embedding(prompts / "not_a_point_embed", 1, kSamWidth);
  const Value input = Input(graph, "tokens", {Dim::Batch(), kPixels + size.width, kSamWidth});
  Value pixels = Slice(input, 1, 0, kPixels) + Embedding(prompts / "no_mask_embed", 1, kSamWidth);
  const Value asked = Concat(
      {Embedding(s / "iou_token", 1, kSamWidth), Embedding(s / "mask_tokens", kMasks, kSamWidth)},
      0);
  Value x = Concat({ForEachImage(Reshape(asked, {1, 1 + kMasks, kSamWidth}), input),
                    Slice(input, 1, kPixels, input.dim(1))});
  Exchange(s / "transformer", x, pixels, PixelPositions(prompts / "pe_layer"));

  const Scope up = s / "output_upscaling";
  Value map = TransposedConv(up / 0, FeatureMapOf(pixels, kSamGrid, kSamGrid), kSamWidth / 4, 2);
  map = Gelu(TransposedConv(up / 3, Gelu(NormPixels(up / 1, map)), kSamWidth / 8, 2));
  std::vector<Value> filters;
  for (int i = 0; i < kMasks; ++i)
    filters.push_back(Mlp(s / "output_hypernetworks_mlps" / i, Slice(x, 1, i + 1, i + 2),
                          {kSamWidth, kSamWidth, map.channels()}));
  graph.AddOutput("masks", MaskProducts(Concat(filters), map));
  graph.AddOutput("scores", Reshape(Mlp(s / "iou_prediction_head", Slice(x, 1, 0, 1),
                                        {kSamWidth, kSamWidth, kMasks}),
                                    {x.batch(), kMasks}));
  return graph;
}

void BuildEncoder(const Scope& s, Value images, const Config&) {
  s.graph().AddOutput("tokens", TinyVit(s / "image_encoder", images));
}

absl::Status Predict(Runner& runner, const ImageView& image, const PredictOptions& options,
                     Results& results) {
  LY_RETURN_IF_ERROR(CheckPrompts(options.prompts, image.size()));
  LY_ASSIGN_OR_RETURN(const Tensor tokens, EncodeForSam(runner, image));
  return DecodePrompts(runner, tokens, options, results);
}

Definition Define(const Config& config) {
  return {
      .networks =
          {OneNetwork(config, BuildEncoder)[0],
           {.name = "decoder", .build = BuildDecoder, .usual_size = {1, 2}, .free_width = true}},
      .preprocessing = {.divisor = 255},
      .predict = Predict,
      .encode = EncodeForSam,
      .decode_prompts = DecodePrompts,
      .conf = 0.88,
      .unused_tensors = {"image_encoder.head.", "image_encoder.norm_head.",
                         "prompt_encoder.mask_downscaling.", ".attention_bias_idxs"},
      .canvas = ImageSize{kSamSide, kSamSide},
      .host_tensors = {
          "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
          "prompt_encoder.point_embeddings.0.weight", "prompt_encoder.point_embeddings.1.weight",
          "prompt_encoder.point_embeddings.2.weight", "prompt_encoder.point_embeddings.3.weight",
          "prompt_encoder.not_a_point_embed.weight"}};
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  if (!tensors.Find("image_encoder.patch_embed.seq.0.c.weight")) return std::nullopt;
  return Recognized{.size = "tiny",
                    .classes = 1,
                    .extras = {{"imgsz", kSamSide}},
                    .names = {"object"},
                    .task = "segment"};
}

}  // namespace

Family MobileSam() {
  return {"mobilesam", {{"tiny", kSamSide, TaskId::kSegment}}, nullptr, Define, Recognize};
}

}  // namespace libreyolo::models::mobilesam
