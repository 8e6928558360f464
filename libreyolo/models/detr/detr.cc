#include "libreyolo/models/detr/detr.h"

#include <cstdlib>
#include <string>

#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/resnet.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/detr/recipe.h"
#include "libreyolo/models/detr/upstream.h"

namespace libreyolo::models::detr {
namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, depth;
  bool dilated;
};

constexpr Size kSizes[] = {{"r50", 800, 50, false},
                           {"r50dc5", 800, 50, true},
                           {"r101", 800, 101, false},
                           {"r101dc5", 800, 101, true}};

constexpr int kWidth = 256, kFeedForward = 2048, kLayers = 6, kQueries = 100;
constexpr MlpOptions kPlainRelu = {.activation_is_module = false};

Value Positions(Value map) {
  const int rows = map.height(), columns = map.width();
  const Value fractions = Table(map.graph(), {1, rows * columns, 2}, [&](int i) {
    const auto [row, column] = std::div(i / 2, columns);
    return i % 2 ? (column + 1) / (columns + 1e-6) : (row + 1) / (rows + 1e-6);
  });
  return SineEmbedding(fractions, kWidth / 2);
}

// The classes and "no object". COCO's 80 classes keep the 91 columns of their category ids.
int Columns(const Config& config) {
  return config.Setting("columns", (config.classes == 80 ? kCocoCategoryIds : config.classes) + 1);
}

Graph Build(const Config& config, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  Graph graph(mode);
  const Scope s(graph), decoder = s / "transformer.decoder";
  const Value map =
      ResNet(s / "backbone.0.body", Images(graph, input), size.depth, size.dilated).back();
  (s / "backbone.1").DeclareModule("PositionEmbeddingSine");
  const Value positions = Positions(map);
  Value memory = Tokens(Conv(s / "input_proj", map, kWidth, {.bias = true}));
  for (int i = 0; i < kLayers; ++i) {
    memory = EncoderLayer(s / "transformer.encoder.layers" / i, memory, positions, kFeedForward,
                          kPlainRelu);
  }

  const Value keys = memory + positions;
  const Value queries = Embedding(s / "query_embed", kQueries, kWidth);
  Value x = Expand(Scalar(graph, 0), {map.batch(), kQueries, kWidth});
  for (int i = 0; i < kLayers; ++i) {
    const Scope layer = decoder / "layers" / i;
    DeclareDropouts(layer, {"dropout", "dropout1", "dropout2", "dropout3"});
    x = LayerNorm(layer / "norm1", AddSelfAttention(layer, x, queries));
    x = LayerNorm(layer / "norm2",
                  x + MultiheadAttention(layer / "multihead_attn", x + queries, keys, memory));
    x = LayerNorm(layer / "norm3", AddFeedForward(layer, x, kFeedForward, kPlainRelu));
    if (!s.training() && i + 1 < kLayers) continue;

    // In training every layer answers, through the same heads.
    const Scope heads = s.Again(s.training() && i > 0);
    const Value normed = LayerNorm(heads / "transformer.decoder.norm", x);
    const Value logits = Linear(heads / "class_embed", normed, Columns(config));
    const Value boxes = Sigmoid(Mlp(heads / "bbox_embed", normed, {kWidth, kWidth, 4}, kPlainRelu));
    s.training() ? AddStageOutputs(std::to_string(i), logits, boxes)
                 : AddQueryOutputs(logits, boxes);
  }
  return graph;
}

void InferConfig(const Checkpoint& checkpoint, Config& config) {
  if (SideOf(checkpoint.tensors, "class_embed.bias", 0) == config.classes + 1)
    config.settings["columns"] = config.classes + 1;
}

Definition Define(const Config& config) {
  Definition definition = QueryDetector(std::bind_front(Build, config), {.imagenet = true},
                                        {.softmax = true,
                                         .coco_category_ids = Columns(config) != config.classes + 1,
                                         .classes = config.classes});
  definition.stride = 1;
  return definition;
}

}  // namespace

Family Detr() {
  return {"detr", SizesOf(kSizes), InferConfig, Define, RecognizeDetr, nullptr, DetrRecipe};
}

}  // namespace libreyolo::models::detr
