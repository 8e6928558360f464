#include "libreyolo/pipeline/results_json.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/tasks/classify/classify.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/tasks/shapes.h"
#include "nlohmann/json.hpp"

namespace libreyolo {

namespace {

Json Pair(double x, double y) { return Json::array({Rounded(x, 2), Rounded(y, 2)}); }

Json Polygon(const Corners& corners) {
  Json list;
  for (const auto [x, y] : corners) list.push_back(Pair(x, y));
  return list;
}

template <class Value>
Json ShapeOf(const PixelMap<Value>& map) {
  Json shape = {map.size.height, map.size.width};
  if (map.channels > 1) shape.push_back(map.channels);
  return shape;
}

Json Statistics(const PixelMap<float>& map) {
  const auto [low, high] = std::ranges::minmax(map.values);
  const double sum = std::accumulate(map.values.begin(), map.values.end(), 0.0);
  return {{"shape", ShapeOf(map)},
          {"dtype", "float32"},
          {"min", Rounded(low, 4)},
          {"max", Rounded(high, 4)},
          {"mean", Rounded(sum / static_cast<double>(map.values.size()), 4)}};
}

// The classes that the map has, with their pixels, commonest first.
std::vector<std::pair<int64_t, int>> Areas(const Results& results) {
  std::vector<std::pair<int64_t, int>> areas;
  for (int id = 0; id < std::ssize(*results.names); ++id) areas.emplace_back(0, id);
  for (const int id : results.class_map.values) ++areas[id].first;
  std::erase_if(areas, [](const auto& area) { return area.first == 0; });
  std::ranges::sort(areas, std::greater());
  return areas;
}

Json ClassOf(const Results& results, int id) {
  return {{"class", (*results.names)[id]}, {"class_id", id}};
}

void AddToDetection(const Results& results, size_t index, Json& detection) {
  if (!results.masks.empty()) {
    const Mask& mask = results.masks[index];
    detection["mask"] = {{"size", {mask.size.height, mask.size.width}},
                         {"counts", CountsText(mask)},
                         {"area", AreaOf(mask)}};
  }
  if (!results.keypoints.empty()) {
    for (const auto& [x, y, confidence] : results.keypoints[index])
      detection["keypoints"].push_back(
          {{"xy", Pair(x, y)}, {"confidence", Rounded(confidence, 4)}});
  }
  if (!results.rotated_boxes.empty()) {
    const RotatedBox& box = results.rotated_boxes[index];
    detection["obb"] = {{"xywhr",
                         {Rounded(box.x, 2), Rounded(box.y, 2), Rounded(box.width, 2),
                          Rounded(box.height, 2), Rounded(box.angle, 4)}},
                        {"corners", Polygon(CornersOf(box))}};
  }
  if (!results.gazes.empty()) {
    const auto [pitch, yaw] = results.gazes[index];
    constexpr double kDegrees = 180 / std::numbers::pi;
    detection["gaze"] = {{"pitch_rad", Rounded(pitch, 4)},
                         {"yaw_rad", Rounded(yaw, 4)},
                         {"pitch_deg", Rounded(pitch * kDegrees, 2)},
                         {"yaw_deg", Rounded(yaw * kDegrees, 2)}};
  }
}

void AddToResult(const Results& results, Json& result, Json& detections) {
  const TaskId task = TaskIdOf(results.task);
  const std::string name(results.task);
  if (task == TaskId::kSegment)
    result["masks"] = {
        {"count", results.masks.size()},
        {"shape",
         {results.masks.size(), results.original_size.height, results.original_size.width}}};
  for (const int id : Likeliest(results.probabilities, 5)) {
    result["top5"].push_back({{"name", (*results.names)[id]},
                              {"class", id},
                              {"confidence", Rounded(results.probabilities[id], 5)}});
  }
  if (task == TaskId::kClassify) result["classification"] = Json(result["top5"][0]);
  for (const Spot& spot : results.points) {
    detections.push_back(ClassOf(results, spot.class_id));
    detections.back().update(
        {{"confidence", Rounded(spot.confidence, 4)}, {"point_xy", Pair(spot.x, spot.y)}});
  }
  if (task == TaskId::kOcr) result["ocr"] = Json::array();
  for (const TextLine& line : results.text_lines)
    result["ocr"].push_back({{"text", line.text},
                             {"confidence", Rounded(line.confidence, 4)},
                             {"det_confidence", Rounded(line.region_confidence, 4)},
                             {"polygon", Polygon(line.corners)}});
  if (!results.class_map.empty()) {
    Json classes;
    for (const auto& [pixels, id] : Areas(results)) {
      classes.push_back(ClassOf(results, id));
      classes.back()["pixels"] = pixels;
    }
    result["semantic"] = {{"shape", ShapeOf(results.class_map)}, {"classes", classes}};
  }
  if (!results.segment_map.empty()) {
    std::vector<int64_t> areas(results.segments.size() + 1);
    for (const int id : results.segment_map.values) ++areas[id];
    Json segments = Json::array();
    for (const Segment& segment : results.segments) {
      segments.push_back(ClassOf(results, segment.class_id));
      segments.back().update({{"id", segment.id},
                              {"category_id", segment.class_id},
                              {"isthing", segment.is_thing},
                              {"score", Rounded(segment.confidence, 4)},
                              {"pixels", areas[segment.id]}});
    }
    result["panoptic"] = {{"shape", ShapeOf(results.segment_map)}, {"segments_info", segments}};
  }
  for (const float value : results.embedding) result["embedding"].push_back(Rounded(value, 7));
  if (!results.map.empty())
    result[task == TaskId::kEdge ? "edges" : name] = Statistics(results.map);
  if (task == TaskId::kNormal)
    result[name].update({{"frame", "opencv"}, {"orientation", "camera-facing"}});
  if (!results.restored.empty())
    result["restored"] = {{"shape", ShapeOf(results.restored)},
                          {"dtype", "uint8"},
                          {"scale", results.restored.size.width / results.original_size.width}};
}

Json DetectionsOf(const Results& results, std::span<const int64_t> track_ids, JsonForm form) {
  Json list = Json::array();
  for (const Detection& detection : results.detections) {
    const auto [x1, y1, x2, y2] = detection.box;
    Json item;
    if (form == JsonForm::kStream) {
      item = {{"name", results.name(detection)},
              {"class", detection.class_id},
              {"confidence", Rounded(detection.confidence, 5)},
              {"box",
               {{"x1", Rounded(x1, 5)},
                {"y1", Rounded(y1, 5)},
                {"x2", Rounded(x2, 5)},
                {"y2", Rounded(y2, 5)}}}};
    } else {
      item = {{"class", results.name(detection)},
              {"class_id", detection.class_id},
              {"confidence", Rounded(detection.confidence, 4)},
              {"bbox_xyxy", {Rounded(x1, 1), Rounded(y1, 1), Rounded(x2, 1), Rounded(y2, 1)}}};
    }
    if (!track_ids.empty()) item["track_id"] = track_ids[list.size()];
    AddToDetection(results, list.size(), item);
    list.push_back(std::move(item));
  }
  return list;
}

}  // namespace

void AddResultsJson(const Results& results, std::span<const int64_t> track_ids, JsonForm form,
                    Json& object) {
  Json detections = DetectionsOf(results, track_ids, form);
  AddToResult(results, object, detections);
  object[form == JsonForm::kStream ? "predictions" : "detections"] = std::move(detections);
}

Json RunJson(const RunDescription& run) {
  return {{"source", run.source},
          {"model", run.model},
          {"model_family", run.family},
          {"image_size", {run.input_size.height, run.input_size.width}},
          {"device", run.device}};
}

Json ImageJson(std::string_view path, const Results& results) {
  const auto [height, width] = results.original_size;
  return {{"path", path}, {"original_shape", {height, width}}};
}

std::string JsonLine(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

double Rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::nearbyint(value * scale) / scale;
}

std::string Summary(const Results& results) {
  std::vector<std::string> parts;
  for (const int id : Likeliest(results.probabilities, 5))
    parts.push_back(absl::StrFormat("%s %.2f", (*results.names)[id], results.probabilities[id]));
  for (const auto& [pixels, id] : Areas(results)) {
    if (parts.size() < 5)
      parts.push_back(absl::StrFormat("%s %d%%", (*results.names)[id],
                                      100 * pixels / std::ssize(results.class_map.values)));
  }
  for (const Segment& segment : results.segments)
    parts.push_back((*results.names)[segment.class_id]);
  if (!results.embedding.empty())
    parts.push_back(absl::StrCat("an embedding of ", results.embedding.size(), " numbers"));
  if (!results.points.empty()) parts.push_back(absl::StrCat(results.points.size(), " point(s)"));
  for (const TextLine& line : results.text_lines) parts.push_back("\"" + line.text + "\"");
  if (!results.map.empty()) {
    const auto [low, high] = std::ranges::minmax(results.map.values);
    parts.push_back(absl::StrFormat("%s from %.3g to %.3g", results.task, low, high));
  }
  if (!results.restored.empty())
    parts.push_back(absl::StrCat("restored at ", results.restored.size.width, "x",
                                 results.restored.size.height));
  return absl::StrJoin(parts, ", ");
}

}  // namespace libreyolo
