#include "libreyolo/eval/overlaps.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/tasks/pose/keypoints.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo {

namespace {

// Where nothing is labelled, COCO measures how far each point lies from a box thrice as large.
double Closeness(const std::vector<Keypoint>& found, const Label& label,
                 std::span<const double> sigmas) {
  if (std::ranges::any_of(label.detail->keypoints, &Keypoint::confidence))
    return Similarity(found, label.detail->keypoints, label.area, sigmas);
  std::vector<Keypoint> nearest;
  for (const Keypoint& point : found)
    nearest.push_back({static_cast<float>(std::clamp<double>(point.x, label.x - label.width,
                                                             label.x + 2 * label.width)),
                       static_cast<float>(std::clamp<double>(point.y, label.y - label.height,
                                                             label.y + 2 * label.height))});
  return Similarity(found, nearest, label.area, sigmas, true);
}

double AreaOfDetection(const Results& results, size_t i) {
  if (!results.masks.empty()) return static_cast<double>(AreaOf(results.masks[i]));
  if (!results.rotated_boxes.empty())
    return double{results.rotated_boxes[i].width} * results.rotated_boxes[i].height;
  std::vector<Point> points;
  for (const Keypoint& point : results.keypoints[i]) points.push_back({point.x, point.y});
  const Box bounds = BoundsOf(points);
  return double{bounds.width()} * bounds.height();
}

}  // namespace

Matching MatchingOf(TaskId task) {
  using enum Matching;
  return task == TaskId::kSegment ? kMasks
         : task == TaskId::kPose  ? kKeypoints
         : task == TaskId::kObb   ? kRotated
                                  : kBoxes;
}

absl::Status MeasureOverlaps(const Results& results, std::span<const double> sigmas,
                             ScoredImage& image) {
  const Matching matching = MatchingOf(TaskIdOf(results.task));
  if (matching == Matching::kBoxes) return absl::OkStatus();
  const size_t rows = image.detections.size(), columns = image.labels.size();
  image.overlaps.assign(rows * columns, 0);
  for (size_t i = 0; i < rows; ++i) image.areas.push_back(AreaOfDetection(results, i));
  for (size_t j = 0; j < columns; ++j) {
    const Label& label = image.labels[j];
    const LabelDetail& detail = *label.detail;
    Mask mask = {results.original_size, detail.runs};
    if (matching == Matching::kMasks && mask.runs.empty())
      mask = MaskOfPolygons(detail.polygons, mask.size);
    const std::vector<double> usual = DefaultSigmas(detail.keypoints.size());
    for (size_t i = 0; i < rows; ++i) {
      if (image.detections[i].class_id != label.class_id) continue;
      double& overlap = image.overlaps[i * columns + j];
      if (matching == Matching::kMasks) {
        const auto shared = static_cast<double>(SharedArea(results.masks[i], mask));
        if (shared > 0)
          overlap = shared / (image.areas[i] +
                              (label.crowd ? 0 : static_cast<double>(AreaOf(mask)) - shared));
      } else if (matching == Matching::kKeypoints) {
        if (detail.keypoints.size() != results.keypoints[i].size())
          return Invalid("its labels have ", detail.keypoints.size(),
                         " keypoints, but the model has ", results.keypoints[i].size(), ".");
        overlap = Closeness(results.keypoints[i], label, sigmas.empty() ? usual : sigmas);
      } else if (!detail.polygons.empty()) {
        overlap = PolygonIou(CornersOf(results.rotated_boxes[i]),
                             CornersOf(SmallestBox(detail.polygons[0])));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace libreyolo
