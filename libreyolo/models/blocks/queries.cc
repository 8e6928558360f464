#include "libreyolo/models/blocks/queries.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {
namespace {

using namespace graph;

Value JoinTokens(const std::vector<Value>& maps) {
  std::vector<Value> parts;
  for (const Value map : maps) parts.push_back(Tokens(map));
  return Concat(parts, 1);
}

using AnchorBox = std::array<float, 4>;

// A table with `width` values for each token: `value(coordinate, valid)`.
template <class Entry>
Value AnchorTable(const Memory& memory, int width, Entry value) {
  const Tensor table = Tensor::Uninitialized(DType::kFloat32, {1, memory.tokens.dim(1), width});
  float* next = table.floats().data();
  float size = 0.05f;
  for (const auto [rows, columns] : memory.levels) {
    const auto centre = [](int i, int count) {
      return (static_cast<float>(i) + 0.5f) / static_cast<float>(count);
    };
    for (int cell = 0; cell < rows * columns; ++cell) {
      const AnchorBox box = {centre(cell % columns, columns), centre(cell / columns, rows), size,
                             size};
      const bool valid = std::ranges::all_of(box, [](float v) { return v > 0.01f && v < 0.99f; });
      for (int i = 0; i < width; ++i) *next++ = value(box[i], valid);
    }
    size *= 2;
  }
  return Constant(memory.tokens.graph(), table);
}

absl::Status Decode(const QueryDecoding& decoding, const Completion& complete,
                    const RawOutputs& raw, const PredictOptions& options, Results& results) {
  std::vector<int> queries;
  LY_ASSIGN_OR_RETURN(
      results.detections,
      DecodeQueries(raw.outputs[decoding.boxes_first], raw.outputs[!decoding.boxes_first], decoding,
                    raw.original_size, options, complete ? &queries : nullptr));
  for (size_t i = 0; i < queries.size(); ++i)
    complete(raw, queries[i], results.detections[i], results);
  return absl::OkStatus();
}

}  // namespace

Memory::Memory(const std::vector<Value>& maps) : tokens(JoinTokens(maps)) {
  for (const Value map : maps) levels.push_back({map.height(), map.width()});
}

Anchors::Anchors(const Memory& memory)
    : valid(AnchorTable(memory, 1, [](float, bool ok) { return ok ? 1.0f : 0.0f; })),
      boxes(AnchorTable(memory, 4, [](float v, bool ok) { return ok ? v : 0; })),
      logits(AnchorTable(memory, 4,
                         [](float v, bool ok) { return ok ? std::log(v / (1 - v)) : 1e4f; })) {}

Value CentresOf(const Memory& memory) {
  return AnchorTable(memory, 2, [](float v, bool) { return v; });
}

Value BestTokens(Value scores, int count) {
  const int tokens = scores.dim(1);
  return TopIndices(Reshape(RowMax(scores), {scores.batch(), tokens}), std::min(count, tokens));
}

Value InverseSigmoid(Value x, float eps) {
  return Log(Clamp(x, eps, 1) / Clamp(Scalar(x.graph(), 1) - x, eps, 1));
}

Value ClassScores(const Scope& s, Value x, int classes) {
  return Linear(s, x, classes, {.initial_bias = std::log(0.01f / 0.99f)});
}

Value DeformableAttention(const Scope& s, Value queries, Value boxes, const Memory& memory,
                          const DeformableOptions& options) {
  const int width = queries.features(), count = queries.dim(1), heads = options.heads;
  std::vector<SampledLevel> levels;
  std::vector<float> shares, pixels;
  for (const int points : options.points) {
    levels.push_back(
        {memory.levels[levels.size()].height, memory.levels[levels.size()].width, points});
    shares.insert(shares.end(), points, 1.0f / static_cast<float>(points));
    for (int i = 0; i < 2 * points; ++i)
      pixels.push_back(1 / static_cast<float>(i % 2 ? levels.back().height : levels.back().width));
  }
  const int points = static_cast<int>(shares.size());
  const Value scales = options.stores_scales
                           ? s.DeclareParameter("num_points_scale", {points}, {.values = shares},
                                                Parameter::Role::kBuffer)
                           : Constant(s.graph(), Tensor::FromFloats({points}, shares));
  // One scale for each output, so that it folds into the layer.
  const bool sized = boxes.features() == 4;
  const Value unit = sized ? Reshape(scales * 0.5f, {points, 1})
                           : Constant(s.graph(), Tensor::FromFloats({points, 2}, pixels));
  const Value reach = Reshape(Expand(unit, {heads, points, 2}), {heads * points * 2});
  const Dim batch = queries.batch();
  const Value offsets = Reshape(Linear(s / "sampling_offsets", queries, heads * points * 2) * reach,
                                {batch, count, heads, points, 2});
  const Value box = Reshape(boxes, {boxes.batch(), count, 1, 1, boxes.features()});
  const Value weights =
      Softmax(SplitHeads(Linear(s / "attention_weights", queries, heads * points), heads));
  const Value values =
      options.projects ? Linear(s / "value_proj", memory.tokens, width) : memory.tokens;
  const Value sampled =
      JoinHeads(Deform(SplitHeads(values, heads),
                       sized ? offsets * Features(box, 2, 4) + Features(box, 0, 2) : offsets + box,
                       weights, levels)
                    .Named(s.name()));
  return options.projects ? Linear(s / "output_proj", sampled, width) : sampled;
}

void AddQueryOutputs(Value logits, Value boxes) {
  logits.graph().AddOutput("pred_logits", logits);
  logits.graph().AddOutput("pred_boxes", boxes);
}

void AddStageOutputs(std::string_view stage, Value logits, Value boxes) {
  logits.graph().AddOutput(absl::StrCat("logits.", stage), logits);
  logits.graph().AddOutput(absl::StrCat("boxes.", stage), boxes);
}

Definition QueryDetector(decltype(Network::build) build, Preprocessing preprocessing,
                         QueryDecoding decoding) {
  preprocessing.fit = Fit::kStretch;
  preprocessing.divisor = 255;
  return {.networks = {{"detector", std::move(build)}},
          .preprocessing = preprocessing,
          .predict = SinglePass(std::bind_front(Decode, decoding, nullptr)),
          // Tables that we compute for each input size.
          .unused_tensors = {"decoder.anchors", "decoder.valid_mask"},
          .queries = decoding};
}

Definition WithMore(Definition detector, Completion complete) {
  detector.predict = SinglePass(
      std::bind_front(Decode, *std::exchange(detector.queries, std::nullopt), std::move(complete)));
  return detector;
}

int CocoColumns(const Config& config) {
  return config.Setting("columns", config.classes == 80 ? kCocoCategoryIds : config.classes);
}

void InferCocoColumns(const Checkpoint& checkpoint, Config& config) {
  for (const char* head : {"class_embed.bias", "class_embed.0.bias"}) {
    if (SideOf(checkpoint.tensors, head) == config.classes)
      config.settings["columns"] = config.classes;
  }
}

Definition CocoDetector(const Config& config, void (*build)(const Scope&, Value, const Config&),
                        int most) {
  return QueryDetector(
      OneNetwork(config, build)[0].build, {.imagenet = true},
      {.coco_category_ids = CocoColumns(config) == kCocoCategoryIds && config.classes == 80,
       .classes = config.classes,
       .skips_gaps = true,
       .most = most});
}

}  // namespace libreyolo::models
