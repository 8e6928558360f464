#include "export/adapters.h"

#include <array>
#include "libreyolo/graph/ops.h"
#include "libreyolo/graph/passes/rewriter.h"
#include "libreyolo/tasks/classify/classify.h"
#include "nlohmann/json.hpp"

namespace libreyolo::exporting {
namespace {

using graph::Value;

struct Standardization {
  std::array<float, 3> means = {0, 0, 0}, deviations = {1, 1, 1};
};

Standardization StandardizationOf(const Preprocessing& preprocessing) {
  if (preprocessing.imagenet)
    return {std::to_array(kImageNetMeans), std::to_array(kImageNetDeviations)};
  return preprocessing.around_zero ? Standardization{{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}}
                                   : Standardization();
}

const char* FitName(Fit fit) {
  return fit == Fit::kCentre ? "letterbox" : fit == Fit::kTopLeft ? "top_left" : "stretch";
}

// Each gives [batch, anchors, 4 + classes].
Value RowsOfAnchors(Value output, const models::AnchorOutput& anchors) {
  const Value rows = anchors.anchor_axis == 1 ? output : Permute(output, {0, 2, 1});
  if (anchors.layout == RowLayout::kCentreSizeObjectness)
    return graph::Concat(
        {Features(rows, 0, 4), Features(rows, 5, rows.features()) * Features(rows, 4, 5)}, 2);
  const Value first = Features(rows, 0, 2), second = Features(rows, 2, 4);
  return graph::Concat(
      {(first + second) * 0.5f, second - first, Features(rows, 4, rows.features())}, 2);
}

Value RowsOfQueries(Value logits, Value boxes, const QueryDecoding& decoding, const Shape& input) {
  const Value scores = decoding.softmax ? Softmax(logits) : Sigmoid(logits);
  std::vector<Value> parts = {boxes * Table(boxes.graph(), {4}, [&](int i) {
                                return static_cast<double>(input[3 - i % 2]);
                              })};
  for (int begin = 0, end = 0; begin < scores.features(); begin = ++end) {
    while (end < scores.features() && decoding.ClassOf(end) >= 0) ++end;
    if (end > begin) parts.push_back(Features(scores, begin, end));
  }
  return Concat(parts, 2);
}

}  // namespace

Json PreprocessingOf(const models::Definition& definition, bool in_graph) {
  const auto* const classifier = definition.predict.target<Classification>();
  if (!classifier && !models::IsSinglePass(definition.predict)) return nullptr;
  const Preprocessing how =
      in_graph ? OutsideOfGraph(definition.preprocessing) : definition.preprocessing;
  const auto [means, deviations] = StandardizationOf(how);
  Json steps = {{"fit", FitName(how.fit)},
                {"longest_side", how.longest > 0 ? Json(how.longest) : Json()},
                {"fitted_sides", how.rounds ? "rounded" : "truncated"},
                {"filter", how.filter == ResizeFilter::kOpenCvBilinear ? "opencv_bilinear"
                                                                       : "pillow_bilinear"},
                {"resized_as", how.resizes_floats ? "float32" : "uint8"},
                {"pad", how.pad},
                {"channels", how.channel_order == ChannelOrder::kBgr ? "bgr" : "rgb"},
                {"divisor", how.divisor},
                {"mean", means},
                {"std", deviations}};
  if (!classifier) return steps;
  steps["filter"] = classifier->bicubic ? "pillow_bicubic" : "pillow_bilinear";
  if (classifier->squashes) return steps;
  steps.update({{"fit", "crop"},
                {"crop_pct", classifier->crop_pct},
                {"fitted_sides", classifier->rounds ? "rounded" : "truncated"}});
  return steps;
}

graph::Graph TakingPlainRgb(const graph::Graph& graph, const Preprocessing& preprocessing,
                            float white) {
  return graph::Rewriter::Apply(
      graph, [&](graph::Rewriter& rewriter, graph::NodeId id) -> std::optional<Value> {
        if (graph[id].op != graph::Op::kInput) return std::nullopt;
        Value x = rewriter.graph().Add(graph[id]);
        if (preprocessing.channel_order == ChannelOrder::kBgr)
          x = graph::Concat({Slice(x, 1, 2, 3), Slice(x, 1, 1, 2), Slice(x, 1, 0, 1)});
        if (const float scale = 255 / white / preprocessing.divisor; scale != 1) x = x * scale;
        if (!preprocessing.imagenet && !preprocessing.around_zero) return x;
        const auto [means, deviations] = StandardizationOf(preprocessing);
        const auto by_channel = [&](const std::array<float, 3>& values) {
          return Constant(x.graph(), Tensor::FromFloats({3, 1, 1}, values));
        };
        return (x - by_channel(means)) / by_channel(deviations);
      });
}

graph::Graph GivingColumns(const graph::Graph& graph, const models::Definition& definition) {
  graph::Graph result = graph.EmptyCopy();
  for (graph::NodeId id = 0; id < graph.size(); ++id) result.Add(graph[id]);
  const auto output = [&](int index) { return Value(result, graph.outputs()[index].node); };
  const QueryDecoding queries = definition.queries.value_or(QueryDecoding());
  const Value rows = definition.anchors
                         ? RowsOfAnchors(output(0), *definition.anchors)
                         : RowsOfQueries(output(queries.boxes_first), output(!queries.boxes_first),
                                         queries, graph.InputShape());
  result.AddOutput("output", Permute(rows, {0, 2, 1}));
  return result;
}

Json ColumnsMetadata(const Json& usual, const Preprocessing& preprocessing) {
  Json names = Json::array();
  for (const Json& name : usual["names"]) names.push_back(name);
  return {{"layout", "columns"},
          {"task", "detect"},
          // Here the names are UTF-8, since YAML has no escapes for surrogate pairs.
          {"names", names.dump(-1, ' ', false, Json::error_handler_t::replace)},
          {"fit", FitName(preprocessing.fit)},
          {"channel_order", "rgb"},
          {"normalize", "unit"},
          {"pad", static_cast<int>(preprocessing.pad)},
          {"precision", usual["precision"]},
          {"source_weights", usual["source_weights"]}};
}

}  // namespace libreyolo::exporting
