#include "libreyolo/models/rfdetr/rfdetr.h"

#include <cmath>

#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/rfdetr/dinov2.h"
#include "libreyolo/models/rfdetr/upstream.h"

namespace libreyolo::models {
namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, layers;
};

constexpr Size kSizes[] = {{"n", 384, 2}, {"s", 512, 3}, {"m", 576, 4}, {"l", 704, 4}};

constexpr int kWidth = 256, kQueries = 300;
constexpr int kGroups =
    13;  // Of queries, each with its own heads. Only training uses more than one.
constexpr MlpOptions kPlainRelu = {.activation_is_module = false};
constexpr std::string_view kBackbone = "backbone.0.encoder.encoder";

Value NormPixels(const Scope& s, Value x) {
  return FeatureMapOf(LayerNorm(s, Tokens(x), 1e-6f), x.height(), x.width());
}

Value Unit(const Scope& s, Value x, int width, int size) {
  return Silu(s / "act", NormPixels(s / "bn", Conv(s / "conv", x, width, {.size = size})));
}

// Mixes the backbone's maps into one.
Value Projector(const Scope& s, const std::vector<Value>& maps) {
  for (int i = 0; i < std::ssize(maps); ++i)
    (s / "stages_sampling.0" / i).DeclareModule("Sequential");
  const Scope block = s / "stages.0.0";
  std::vector<Value> parts = {Unit(block / "cv1", Concat(maps), kWidth, 1)};
  Value x = Slice(parts[0], 1, kWidth / 2, kWidth);
  for (int i = 0; i < 3; ++i) {
    for (const char* name : {"cv1", "cv2"}) x = Unit(block / "m" / i / name, x, kWidth / 2, 3);
    parts.push_back(x);
  }
  return NormPixels(s / "stages.0.1", Unit(block / "cv2", Concat(parts), kWidth, 1));
}

// Moves and resizes boxes in proportion to their size.
Value Adjust(Value boxes, Value change) {
  const Value size = Features(boxes, 2, 4);
  return Concat(
      {size * Features(change, 0, 2) + Features(boxes, 0, 2), size * Exp(Features(change, 2, 4))},
      2);
}

Value Propose(const Scope& s, const Memory& memory, int group, int columns) {
  const Anchors anchors(memory);
  const Value projected = Linear(s / "enc_output" / group, memory.tokens * anchors.valid, kWidth);
  const Value candidates = LayerNorm(s / "enc_output_norm" / group, projected);
  const Value chosen =
      BestTokens(ClassScores(s / "enc_out_class_embed" / group, candidates, columns), kQueries);
  const Value change = Mlp(s / "enc_out_bbox_embed" / group, Gather(candidates, chosen),
                           {kWidth, kWidth, 4}, kPlainRelu);
  return Adjust(Gather(anchors.boxes, chosen), change);
}

Value Layer(const Scope& s, Value x, Value positions, Value boxes, const Memory& memory) {
  DeclareDropouts(s, {"dropout", "dropout1", "dropout2", "dropout3"});
  x = LayerNorm(s / "norm1", AddSelfAttention(s, x, positions));
  x = x + DeformableAttention(s / "cross_attn", x + positions, boxes, memory,
                              {.points = {2}, .heads = 16, .stores_scales = false});
  return LayerNorm(s / "norm3", AddFeedForward(s, LayerNorm(s / "norm2", x), 2048, kPlainRelu));
}

// COCO's 80 classes keep the 91 columns of their category ids. Other heads have one to spare.
int Columns(const Config& config) {
  return config.Setting("columns", config.classes == 80 ? kCocoCategoryIds : config.classes + 1);
}

Graph Build(const Config& config, ImageSize input, Mode mode) {
  const Size& size = RowOf(kSizes, config);
  Graph graph(mode);
  const Scope s(graph), decoder = s / "transformer.decoder";
  const Value images = Images(graph, input, "input");
  const int table_side = config.Setting("table_side", size.imgsz / 16);
  const Memory memory(
      {Projector(s / "backbone.0.projector", WindowedDinoV2(s / kBackbone, images, table_side))});
  (s / "backbone.1").DeclareModule("PositionEmbeddingSine");
  (s / "postprocess").DeclareModule("PostProcess");

  const Value proposals = Propose(s / "transformer", memory, 0, Columns(config));
  for (int group = 1; group < kGroups; ++group)
    Propose(s / "transformer", memory, group, Columns(config));
  const auto first_group = [&](const char* name, int width) {
    const Value table = Embedding(s / name, kGroups * kQueries, width);
    return ForEachImage(Reshape(Slice(table, 0, 0, kQueries), {1, kQueries, width}), images);
  };
  // A small input has fewer proposals than there are queries. The other queries keep their boxes.
  const Value learned = first_group("refpoint_embed", 4);
  const int proposed = proposals.dim(1);
  Value boxes = Adjust(proposals, Slice(learned, 1, 0, proposed));
  if (proposed < kQueries) boxes = Concat({boxes, Slice(learned, 1, proposed, kQueries)}, 1);

  const Value y_first =
      Concat({Features(boxes, 1, 2), Features(boxes, 0, 1), Features(boxes, 2, 4)}, 2);
  const Value positions = Mlp(decoder / "ref_point_head", SineEmbedding(y_first, kWidth / 2),
                              {kWidth, kWidth}, kPlainRelu);
  Value x = first_group("query_feat", kWidth);
  for (int i = 0; i < size.layers; ++i)
    x = Layer(decoder / "layers" / i, x, positions, boxes, memory);
  x = LayerNorm(decoder / "norm", x);
  const Value logits = ClassScores(s / "class_embed", x, Columns(config));
  graph.AddOutput("dets", Adjust(boxes, Mlp(s / "bbox_embed", x, {kWidth, kWidth, 4}, kPlainRelu)));
  graph.AddOutput("labels", logits);
  return graph;
}

void InferConfig(const Checkpoint& checkpoint, Config& config) {
  const int64_t columns = SideOf(checkpoint.tensors, "class_embed.bias");
  if (columns == config.classes || columns == config.classes + 1)
    config.settings["columns"] = static_cast<int>(columns);
  // Fine-tuning at another resolution changes the position table.
  const int64_t positions = SideOf(checkpoint.tensors, kPositionTable, 1);
  if (positions > 1) config.settings["table_side"] = static_cast<int>(std::sqrt(positions - 1));
}

Definition Define(const Config& config) {
  const bool coco = config.classes == 80 && Columns(config) == kCocoCategoryIds;
  Definition definition = QueryDetector(
      std::bind_front(Build, config),
      {.filter = ResizeFilter::kOpenCvBilinear, .resizes_floats = true, .imagenet = true},
      {.coco_category_ids = coco,
       .classes = coco ? config.classes : Columns(config),
       .boxes_first = true});
  definition.unused_tensors = {"_kp_active_mask"};
  definition.spare_class = !coco && Columns(config) > config.classes;
  definition.quantization = {{"class_embed", "bbox_embed", "angle_embed", "keypoint_head",
                              "segmentation_head", "embeddings", "ref_point"},
                             {},
                             "model."};
  return definition;
}

}  // namespace

Family RfDetr() { return {"rfdetr", SizesOf(kSizes), InferConfig, Define, RecognizeRfDetr}; }

}  // namespace libreyolo::models
