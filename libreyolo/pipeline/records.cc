#include "libreyolo/pipeline/records.h"

#include <algorithm>
#include <utility>

#include "libreyolo/tasks/classify/classify.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/tasks/segment/outlines.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo {
namespace {

Record RecordOfDetection(const Frame& frame, size_t index) {
  const Results& results = frame.results;
  const auto& [box, confidence, class_id] = results.detections[index];
  Record record = {class_id, confidence, box};
  if (!frame.track_ids.empty()) record.track_id = frame.track_ids[index];
  if (!results.masks.empty()) record.mask = results.masks[index];
  if (!results.keypoints.empty()) record.keypoints = results.keypoints[index];
  if (!results.gazes.empty()) record.gaze = results.gazes[index];
  if (!results.rotated_boxes.empty()) {
    record.rotated_box = results.rotated_boxes[index];
    const Corners corners = CornersOf(*record.rotated_box);
    record.corners.assign(corners.begin(), corners.end());
  }
  return record;
}

Record RecordOfRegion(int class_id, std::optional<float> confidence, Mask mask) {
  Box box = BoundsOf(mask);
  ++box.x2;
  ++box.y2;
  return {.class_id = class_id, .confidence = confidence, .box = box, .mask = std::move(mask)};
}

void AddRegions(const Results& results, std::vector<Record>& records) {
  if (!results.class_map.empty()) {
    std::vector<Mask> masks =
        MasksOfValues(results.class_map, static_cast<int>(results.names->size()));
    for (int id = 0; id < std::ssize(masks); ++id) {
      if (AreaOf(masks[id]) > 0)
        records.push_back(RecordOfRegion(id, std::nullopt, std::move(masks[id])));
    }
  }
  if (!results.segments.empty()) {
    std::vector<Mask> masks =
        MasksOfValues(results.segment_map, static_cast<int>(results.segments.size()) + 1);
    for (const Segment& segment : results.segments) {
      records.push_back(
          RecordOfRegion(segment.class_id, segment.confidence, std::move(masks[segment.id])));
    }
  }
}

}  // namespace

std::vector<Record> RecordsOf(const Frame& frame) {
  constexpr size_t kLeastClasses = 5;
  const Results& results = frame.results;
  std::vector<Record> records;
  for (size_t i = 0; i < results.detections.size(); ++i)
    records.push_back(RecordOfDetection(frame, i));
  const std::vector<float>& probabilities = results.probabilities;
  for (const int id : Likeliest(probabilities, static_cast<int>(probabilities.size()))) {
    if (records.size() < kLeastClasses || probabilities[id] >= 0.00005f)
      records.push_back({id, probabilities[id]});
  }
  for (const auto& [x, y, confidence, class_id] : results.points) {
    records.push_back({.class_id = class_id,
                       .confidence = confidence,
                       .box = Box{x, y, x, y},
                       .point = Point{x, y}});
  }
  for (const TextLine& line : results.text_lines) {
    records.push_back({.class_id = 0,
                       .confidence = line.confidence,
                       .box = BoundsOf(line.corners),
                       .corners = {line.corners.begin(), line.corners.end()},
                       .text = line.text});
  }
  if (!results.embedding.empty()) records.push_back({.embedding = results.embedding});
  AddRegions(results, records);
  if (!frame.map_file.empty()) {
    if (records.empty()) records.emplace_back();
    for (Record& record : records) record.map_file = frame.map_file;
  }
  return records;
}

bool HasDenseMap(const Results& results) {
  return !results.map.empty() || !results.class_map.empty() || !results.segment_map.empty() ||
         !results.restored.empty();
}

std::vector<std::vector<Point>> PolygonsOf(const Mask& mask) {
  std::vector<Outline> polygons = OutlinesOf(mask);
  for (Outline& polygon : polygons) {
    for (Point& corner : polygon) corner = {corner.x + 0.5, corner.y + 0.5};
    if (polygon.size() >= 3) continue;
    // A single pixel or a thin line needs corners of its own.
    const Point a = polygon.front(), b = polygon.back();
    const double lean = b.x < a.x ? -0.5 : 0.5;
    polygon = {{a.x - lean, a.y - 0.5}, {a.x + lean, a.y - 0.5}, {b.x + lean, b.y - 0.5},
               {b.x + lean, b.y + 0.5}, {b.x - lean, b.y + 0.5}, {a.x - lean, a.y + 0.5}};
  }
  return polygons;
}

}  // namespace libreyolo
