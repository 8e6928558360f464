#include "libreyolo/models/rfdetr/rfdetr.h"

#include <cmath>
#include <numbers>
#include <string>

#include "libreyolo/models/blocks/dinov2.h"
#include "libreyolo/models/blocks/maps.h"
#include "libreyolo/models/blocks/masks.h"
#include "libreyolo/models/blocks/queries.h"
#include "libreyolo/models/blocks/transformer.h"
#include "libreyolo/models/rfdetr/keypoints.h"
#include "libreyolo/models/rfdetr/recipe.h"
#include "libreyolo/models/rfdetr/upstream.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo::models::rfdetr {
namespace {

using namespace graph;

struct Size {
  std::string_view name;
  int imgsz, layers;
  int queries = 300, patch = 16, windows_across = 2;
};

constexpr Size kSizes[] = {{"n", 384, 2}, {"s", 512, 3}, {"m", 576, 4}, {"l", 704, 4}};
constexpr Size kSegmentSizes[] = {{"n", 312, 4, 100, 12, 1}, {"s", 384, 4, 100, 12},
                                  {"m", 432, 5, 200, 12},    {"l", 504, 5, 200, 12},
                                  {"x", 624, 6, 300, 12},    {"xx", 768, 6, 300, 12}};
constexpr Size kPoseSizes[] = {{"x", 576, 4, 100, 12}};
constexpr int kWidth = 256;

const Size& SizeOf(const Config& config) {
  return config.task == TaskId::kSegment ? RowOf(kSegmentSizes, config)
         : config.task == TaskId::kPose  ? RowOf(kPoseSizes, config)
                                         : RowOf(kSizes, config);
}

Value Projector(const Scope& s, const std::vector<Value>& maps) {
  for (int i = 0; i < std::ssize(maps); ++i)
    (s / "stages_sampling.0" / i).DeclareModule("Sequential");
  return ProjectLevel(
      s / "stages.0", maps, kWidth, [](const Scope& at, Value x, int width, int size) {
        return Silu(at / "act", NormPixels(at / "bn", Conv(at / "conv", x, width, {.size = size})));
      });
}

// COCO's 80 classes keep the 91 columns of their category ids. Other heads have one to spare.
int Columns(const Config& config) {
  if (config.task == TaskId::kPose)
    return std::max(config.Setting("columns", config.classes),
                    static_cast<int>(KeypointCounts(config).size()));
  return config.Setting("columns", config.classes == 80 ? kCocoCategoryIds : config.classes + 1);
}

Value Angles(const Scope& s, Value queries) {
  return Tanh(Mlp(s / "angle_embed", queries, {kWidth, kWidth, 1})) *
         (std::numbers::pi_v<float> / 2);
}

// The proposals and every layer answer, all through the same heads.
void TrainDecoder(const Scope& s, ProposedQueries queries, const Memory& memory, Value mask_map,
                  const ProposalOptions& options, TaskId task) {
  std::vector<Value> layers;
  for (int i = 0; i < options.layers; ++i) {
    queries.x = ProposalLayer(s / "transformer.decoder.layers" / i, queries, memory, options);
    ProposedQueries finished = queries;
    const Value logits = FinishQueries(s.Again(i > 0), finished, options);
    AddStageOutputs(std::to_string(i), logits, finished.boxes);
    if (task == TaskId::kObb)
      s.graph().AddOutput("angles." + std::to_string(i), Angles(s.Again(i > 0), finished.x));
    layers.push_back(finished.x);
  }
  const Proposals& first = queries.proposals;
  AddStageOutputs("encoder", first.logits, first.boxes);
  if (task == TaskId::kObb) s.graph().AddOutput("angles.encoder", Angles(s.Again(true), first.x));
  if (task == TaskId::kSegment) TrainMaskHead(s / "segmentation_head", mask_map, layers, first.x);
}

Graph Build(const Config& config, ImageSize input, Mode mode) {
  const Size& size = SizeOf(config);
  const ProposalOptions options = {.columns = Columns(config),
                                   .queries = size.queries,
                                   .layers = size.layers,
                                   .table_rows = config.Setting("query_rows", 0),
                                   .groups = mode == Mode::kTrain ? kQueryGroups : 1};
  Graph graph(mode);
  const Scope s(graph);
  const std::vector<Value> maps = WindowedDinoV2(
      s / "backbone.0.encoder.encoder", Images(graph, input, "input"),
      config.Setting("table_side", size.imgsz / size.patch), size.patch, size.windows_across);
  const Value map = Projector(s / "backbone.0.projector", maps);
  const Memory memory({map});
  (s / "backbone.1").DeclareModule("PositionEmbeddingSine");
  (s / "postprocess").DeclareModule("PostProcess");
  ProposedQueries queries = ProposeQueries(s, memory, options);
  if (config.task == TaskId::kPose) {
    KeypointDecoder(s, queries, memory,
                    Memory({Projector(s / "backbone.0.cross_attn_projector", maps)}), options,
                    KeypointCounts(config));
    return graph;
  }
  const auto mask_map = [&] { return Resize(map, input.height / 4, input.width / 4); };
  if (s.training()) {
    TrainDecoder(s, queries, memory, mask_map(), options, config.task);
    return graph;
  }
  for (int i = 0; i < size.layers; ++i)
    queries.x = ProposalLayer(s / "transformer.decoder.layers" / i, queries, memory, options);
  const Value logits = FinishQueries(s, queries, options);
  graph.AddOutput("dets", queries.boxes);
  graph.AddOutput("labels", logits);
  if (config.task == TaskId::kSegment)
    graph.AddOutput("masks", MaskHead(s / "segmentation_head", mask_map(), queries.x, size.layers,
                                      size.layers));
  if (config.task == TaskId::kObb) graph.AddOutput("angles", Angles(s, queries.x));
  return graph;
}

// The box is turned in the square input, so in the image it is a parallelogram.
void AddRotatedBox(const RawOutputs& raw, int query, Detection&, Results& results) {
  const View& boxes = raw.outputs[0];
  std::vector<Point> corners;
  for (const auto [x, y] : CornersOf({boxes(query, 0), boxes(query, 1), boxes(query, 2),
                                      boxes(query, 3), raw.outputs[2](query, 0)}))
    corners.push_back({x * raw.original_size.width, y * raw.original_size.height});
  results.rotated_boxes.push_back(SmallestBox(corners));
}

void InferConfig(const Checkpoint& checkpoint, Config& config) {
  const int64_t columns = SideOf(checkpoint.tensors, "class_embed.bias");
  if (columns == config.classes || columns == config.classes + 1)
    config.settings["columns"] = static_cast<int>(columns);
  if (config.task == TaskId::kPose) InferKeypointCounts(checkpoint, config);
  SetIfSane(config, "query_rows", SideOf(checkpoint.tensors, "query_feat.weight"), 1 << 20);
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
       .boxes_first = true,
       .most = SizeOf(config).queries < 300 ? SizeOf(config).queries : INT_MAX});
  definition.stride = SizeOf(config).patch * SizeOf(config).windows_across;
  definition.unused_tensors = {"_kp_active_mask"};
  definition.spare_class = !coco && Columns(config) > config.classes;
  definition.quantization = {{"class_embed", "bbox_embed", "angle_embed", "keypoint_head",
                              "segmentation_head", "embeddings", "ref_point"},
                             {},
                             "model."};
  if (config.task != TaskId::kPose)
    return config.task == TaskId::kDetect
               ? definition
               : WithMore(definition, config.task == TaskId::kObb ? AddRotatedBox : AddMask);
  const std::vector<int> counts = KeypointCounts(config);
  definition.preprocessing.filter = ResizeFilter::kPillowBilinear;
  definition.predict = SinglePass(std::bind_front(DecodeKeypoints, counts, SizeOf(config).queries));
  definition.queries.reset();
  definition.spare_class = false;
  definition.unused_tensors.insert(
      definition.unused_tensors.end(),
      {".keypoint_query_initializer_enc.", ".enc_out_keypoint_embed.", ".keypoint_class_mask"});
  definition.additions = {{"num_keypoints", std::ranges::max(counts)},
                          {"keypoint_dim", 8},
                          {"num_keypoints_per_class", PySequence{{counts.begin(), counts.end()}}}};
  return definition;
}

}  // namespace

Family RfDetr() {
  Family family = {"rfdetr",        SizesOf(kSizes, {TaskId::kDetect, TaskId::kObb}),
                   InferConfig,     Define,
                   RecognizeRfDetr, nullptr,
                   RfDetrRecipe};
  for (const auto& more :
       {SizesOf(kSegmentSizes, {TaskId::kSegment}), SizesOf(kPoseSizes, {TaskId::kPose})})
    std::ranges::copy(more, std::back_inserter(family.sizes));
  return family;
}

}  // namespace libreyolo::models::rfdetr
