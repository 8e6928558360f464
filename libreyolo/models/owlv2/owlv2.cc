#include "libreyolo/models/owlv2/owlv2.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/resample.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/text_tower.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models::owlv2 {

namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, patch, width, layers, text_width;
};

constexpr Size kSizes[] = {{"b16", 960, 16, 768, 12, 512}, {"l14", 1008, 14, 1024, 24, 768}};
constexpr TextTower kTower = {.table = "owlv2.text_model.embeddings.token_embedding.weight",
                              .context = 16,
                              .usual_template = "a photo of a {}"};

// Pulls each patch's box towards its own place and size.
Value BoxPrior(Graph& graph, int side) {
  return Table(graph, {1, side * side, 4}, [&](int i) {
    const auto [row, column] = std::div(i / 4, side);
    const double share = (i % 4 == 0 ? column + 1.0 : i % 4 == 1 ? row + 1.0 : 1.0) / side;
    return std::log((share + 1e-4) / (1 - share + 1e-4));
  });
}

Value Patches(const Scope& s, Value images, const Size& size, int layers) {
  const Scope tables = s / "embeddings";
  const Value cls_token = tables.DeclareParameter("class_embedding", {size.width}, {-1, 1});
  const Value filters =
      (tables / "patch_embedding")
          .DeclareParameter("weight", {size.width, 3, size.patch, size.patch}, {-0.03f, 0.03f});
  Value x = Concat({ForEachImage(Reshape(cls_token, {1, 1, size.width}), images),
                    Tokens(Conv(images, filters, std::nullopt, {.stride = size.patch}))});
  x = LayerNorm(s / "pre_layernorm",
                x + Embedding(tables / "position_embedding", x.dim(1), size.width));
  x = LayerNorm(s / "post_layernorm",
                ClipEncoder(s / "encoder", x, {layers, size.width / 64, 4 * size.width}));
  return Slice(x, 1, 1, x.dim(1)) * Slice(x, 1, 0, 1);
}

Graph BuildDetector(const Config& config, const Tensor& names, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  Graph graph(mode);
  const Scope s(graph), head = s / "class_head";
  const Value x =
      LayerNorm(s / "layer_norm", Patches(s / "owlv2.vision_model", Images(graph, input), size,
                                          config.Setting("layers", size.layers)));
  const Value likeness = Linear(UnitLength(Linear(head / "dense0", x, size.text_width), 1e-6f),
                                Constant(graph, names), std::nullopt);
  const Value shift = Linear(head / "logit_shift", x, 1),
              scale = Linear(head / "logit_scale", x, 1);
  const Value hidden = Gelu(Linear(s / "box_head.dense1",
                                   Gelu(Linear(s / "box_head.dense0", x, size.width)), size.width));
  AddQueryOutputs((likeness + shift) * (Relu(scale) + Exp(Minimum(scale, 0))),
                  Sigmoid(Linear(s / "box_head.dense2", hidden, 4) +
                          BoxPrior(graph, input.width / size.patch)));
  return graph;
}

Graph BuildText(const Config& config, ImageSize input, Mode mode) {
  const int width = RowOf(kSizes, config).text_width;
  Graph graph(mode);
  const Scope s = Scope(graph) / "owlv2", text = s / "text_model";
  Value x = EmbeddedTokens(text / "embeddings.token_embedding",
                           config.Setting("vocabulary", kClipVocabulary), width, input);
  x = x + Slice(Embedding(text / "embeddings.position_embedding", kTower.context, width), 0, 0,
                input.width);
  x = ClipEncoder(text / "encoder", x, {config.Setting("text_layers", 12), width / 64, 4 * width},
                  CausalMask(x));
  graph.AddOutput("vectors", Linear(s / "text_projection", LayerNorm(text / "final_layer_norm", x),
                                    width, {.bias = false}));
  return graph;
}

// A Gaussian blur with mirrored edges and then bilinear sampling, of a line of `length` pixels
// that black extends to `padded`.
Taps BlurredTaps(int length, int padded, int outputs) {
  const float sigma =
      std::max((static_cast<float>(padded) / static_cast<float>(outputs) - 1) / 2, 0.0f);
  const int reach = static_cast<int>(std::ceil(3 * sigma));
  const auto bell = [&](int distance) {
    return std::abs(distance) > reach ? 0
           : distance == 0            ? 1
                                      : std::exp(-0.5 * std::pow(distance / double{sigma}, 2));
  };
  double total = 0;
  for (int distance = -reach; distance <= reach; ++distance) total += bell(distance);
  const Taps linear = LinearTaps(padded, outputs);
  Taps taps = {2 * reach + 2};
  for (size_t tap = 0; tap < linear.sources.size(); tap += 2) {
    for (int distance = -reach; distance <= reach + 1; ++distance) {
      const int source =
          padded - 1 - std::abs(padded - 1 - std::abs(linear.sources[tap] + distance));
      taps.sources.push_back(std::clamp(source, 0, length - 1));
      taps.weights.push_back(source >= length ? 0
                                              : (linear.weights[tap] * bell(distance) +
                                                 linear.weights[tap + 1] * bell(distance - 1)) /
                                                    total);
    }
  }
  return taps;
}

absl::Status Predict(Runner& runner, const ImageView& image, const PredictOptions& options,
                     Results& results) {
  static constexpr float kMeans[] = {0.48145466f, 0.4578275f, 0.40821073f},
                         kDeviations[] = {0.26862954f, 0.26130258f, 0.27577711f};
  const int side = std::max(image.height, image.width), outputs = runner.imgsz.width;
  const auto fill = [&](float* input) {
    Resample(image, BlurredTaps(image.height, side, outputs),
             BlurredTaps(image.width, side, outputs), runner.pool,
             [&](int64_t y, std::span<const float> row) {
               for (size_t i = 0; i < row.size(); ++i)
                 input[y * row.size() + i] = (row[i] / 255 - kMeans[i % 3]) / kDeviations[i % 3];
             });
  };
  return runner.Run(0, runner.imgsz, fill, [&](std::span<const View> outputs) {
    const View& logits = outputs[0];
    std::vector<Detection> found;
    for (int query = 0; query < logits.side(1); ++query) {
      int best = 0;
      for (int id = 1; id < logits.side(2); ++id)
        best = logits(query, id) > logits(query, best) ? id : best;
      found.push_back(
          {BoxOf(outputs[1], query, {side, side}), 1 / (1 + std::exp(-logits(query, best))), best});
    }
    LY_ASSIGN_OR_RETURN(results.detections, KeepBest(std::move(found), image.size(), options));
    return absl::OkStatus();
  });
}

Definition Define(const Config& config) {
  const Size& size = RowOf(kSizes, config);
  const int side = config.Setting("grid", size.imgsz / size.patch) * size.patch;
  const auto set_classes = [=](const Texts& texts, Definition& definition) {
    LY_ASSIGN_OR_RETURN(const Tensor names, EncodeNames(kTower, texts));
    definition.networks[0].build = std::bind_front(BuildDetector, config, names);
    return absl::OkStatus();
  };
  const Tensor blank_names =
      Tensor::Zeros(DType::kFloat32, {config.exported ? config.classes : 1, size.text_width});
  return {.networks = {{"detector", std::bind_front(BuildDetector, config, blank_names)},
                       {"text", std::bind_front(BuildText, config), {1, 1}}},
          .preprocessing = {.divisor = 255},
          .predict = Predict,
          .text = TextEncoder{text::BytePairs, {"merges.txt", "tokenizer.json"}, "", set_classes},
          .conf = 0.1,
          .unused_tensors = {"objectness_head.", "owlv2.visual_projection.", "owlv2.logit_scale",
                             ".position_ids"},
          .canvas = ImageSize{side, side}};
}

int GridOf(const StateDict& tensors) {
  return static_cast<int>(
      std::sqrt(SideOf(tensors, "owlv2.vision_model.embeddings.position_embedding.weight")));
}

void Infer(const Checkpoint& checkpoint, Config& config) {
  InferTextSettings(checkpoint.tensors, kTower.table, "owlv2.text_model.encoder.layers.", config);
  SetIfSane(config, "layers", CountUnder(checkpoint.tensors, "owlv2.vision_model.encoder.layers."),
            100);
  const int exported_grid = checkpoint.imgsz.width / RowOf(kSizes, config).patch;
  SetIfSane(config, "grid", config.exported ? exported_grid : GridOf(checkpoint.tensors), 128);
}

std::optional<Recognized> Recognize(const StateDict& tensors, const Clues&) {
  const Size* size = std::ranges::find(
      kSizes, SideOf(tensors, "owlv2.vision_model.embeddings.class_embedding"), &Size::width);
  if (size == std::end(kSizes)) return std::nullopt;
  return Recognized{.size = std::string(size->name),
                    .classes = 80,
                    .extras = {{"imgsz", GridOf(tensors) * size->patch}},
                    .keeps_precision = true};
}

}  // namespace

Family OwlV2() { return {"owlv2", SizesOf(kSizes), Infer, Define, Recognize}; }

}  // namespace libreyolo::models::owlv2
