#include "libreyolo/pipeline/label_text.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/text.h"
#include "libreyolo/pipeline/records.h"

namespace libreyolo {
namespace {

// The pairs of numbers that follow the class, in pixels.
std::vector<Point> PlaceOf(const Record& record, const Box& box, bool polygons) {
  if (record.point) return {*record.point};
  if (!record.corners.empty()) return record.corners;
  if (polygons && record.mask) {
    const std::vector<Point> polygon = OnePolygon(*record.mask);
    if (!polygon.empty()) return polygon;
    return {{box.x1, box.y1}, {box.x1, box.y1}, {box.x1, box.y1}};  // The mask is empty.
  }
  return {{(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2}, {box.width(), box.height()}};
}

std::string LineOf(const Record& record, const Results& results, bool confidences, bool polygons) {
  if (!record.embedding.empty()) return absl::StrJoin(record.embedding, " ");
  if (!record.class_id) return Printable(record.map_file);
  if (!record.box) {
    return absl::StrFormat("%d %.4f %s", *record.class_id, record.confidence.value_or(1),
                           Printable((*results.names)[*record.class_id]));
  }
  std::string line = absl::StrCat(*record.class_id);
  const auto add = [&](double x, double y) {
    absl::StrAppendFormat(&line, " %.6f %.6f", x / results.original_size.width,
                          y / results.original_size.height);
  };
  for (const auto [x, y] : PlaceOf(record, *record.box, polygons)) add(x, y);
  for (const Keypoint& point : record.keypoints) {
    add(point.x, point.y);
    absl::StrAppendFormat(&line, " %.4f", point.confidence);
  }
  if (confidences) absl::StrAppendFormat(&line, " %.4f", record.confidence.value_or(1));
  if (record.track_id) absl::StrAppend(&line, " ", *record.track_id);
  if (record.gaze) absl::StrAppendFormat(&line, " %.4f %.4f", record.gaze->pitch, record.gaze->yaw);
  if (record.text) absl::StrAppend(&line, " ", Printable(*record.text));
  return line;
}

}  // namespace

std::vector<Point> OnePolygon(const Mask& mask) {
  const std::vector<std::vector<Point>> parts = PolygonsOf(mask);
  if (parts.size() == 1) return parts[0];
  std::vector<Point> joined;
  for (const std::vector<Point>& part : parts) {
    joined.insert(joined.end(), part.begin(), part.end());
    joined.push_back(part[0]);
    if (&part != parts.data()) joined.push_back(parts[0][0]);
  }
  return joined;
}

std::string LabelText(const Frame& frame, bool confidences, bool polygons) {
  std::string text;
  for (const Record& record : RecordsOf(frame))
    absl::StrAppend(&text, LineOf(record, frame.results, confidences, polygons), "\n");
  return text;
}

}  // namespace libreyolo
