#include "libreyolo/models/yolonas/decode.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/status.h"
#include "libreyolo/tasks/detect/candidates.h"
#include "libreyolo/tasks/detect/nms.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo::models::yolonas {

namespace {

constexpr size_t kMostCandidates = 1000;

// Each anchor's best class, most confident first.
absl::StatusOr<std::vector<Proposal>> Candidates(const RawOutputs& raw,
                                                 const PredictOptions& options) {
  const View &boxes = raw.outputs[0], &scores = raw.outputs[1];
  std::vector<Proposal> proposals;
  for (int anchor = 0; anchor < scores.side(1); ++anchor) {
    Proposal best = {scores(anchor, 0), anchor, 0};
    for (int id = 1, classes = scores.side(2); id < classes; ++id) {
      if (scores(anchor, id) > best.confidence) best = {scores(anchor, id), anchor, id};
    }
    if (std::isnan(best.confidence + boxes(anchor, 0) + boxes(anchor, 3))) return NotANumber();
    const bool wanted =
        options.classes.empty() || std::ranges::count(options.classes, best.class_id) > 0;
    if (wanted && best.confidence > static_cast<float>(options.conf)) proposals.push_back(best);
  }
  std::sort(proposals.rbegin(), proposals.rend());
  proposals.resize(std::min(proposals.size(), kMostCandidates));
  return proposals;
}

}  // namespace

absl::Status DecodeNasBoxes(const RawOutputs& raw, const PredictOptions& options,
                            Results& results) {
  LY_ASSIGN_OR_RETURN(const std::vector<Proposal> proposals, Candidates(raw, options));
  const View& boxes = raw.outputs[0];
  Suppressor suppressor(options);
  for (const auto [confidence, anchor, id] : proposals) {
    const Box box =
        BoxInImage({boxes(anchor, 0), boxes(anchor, 1), boxes(anchor, 2), boxes(anchor, 3)},
                   raw.placement, raw.original_size);
    if (suppressor.full() || box.width() <= 0 || box.height() <= 0 ||
        !suppressor.Offer({box, confidence, id}) || raw.outputs.size() < 4)
      continue;
    const View &places = raw.outputs[2], &seen = raw.outputs[3];
    std::vector<Keypoint>& keypoints = results.keypoints.emplace_back();
    for (int i = 0; i < seen.side(2); ++i)
      keypoints.push_back({places(anchor, i, 0) / raw.placement.scale_x,
                           places(anchor, i, 1) / raw.placement.scale_y, seen(anchor, i)});
  }
  results.detections = std::move(suppressor).Finish();
  return absl::OkStatus();
}

absl::Status DecodeNasRotated(const RawOutputs& raw, const PredictOptions& options,
                              Results& results) {
  LY_ASSIGN_OR_RETURN(const std::vector<Proposal> proposals, Candidates(raw, options));
  for (const auto [confidence, anchor, id] : proposals) {
    const auto length = [&, row = anchor](int i) {
      return raw.outputs[0](row, i) / raw.placement.scale_x;
    };
    const Box centre = BoxInImage({length(0), length(1)}, {}, raw.original_size);
    const RotatedBox box =
        Canonical({centre.x1, centre.y1, length(2), length(3), raw.outputs[0](anchor, 4)});
    const Corners corners = CornersOf(box);
    bool kept = box.height > 0 && std::ssize(results.detections) < options.max_det;
    for (size_t i = 0; kept && i < results.detections.size(); ++i)
      kept = (!options.agnostic_nms && results.detections[i].class_id != id) ||
             PolygonIou(corners, CornersOf(results.rotated_boxes[i])) <= options.iou;
    if (!kept) continue;
    results.detections.push_back(
        {BoxInImage(BoundsOf(corners), {}, raw.original_size), confidence, id});
    results.rotated_boxes.push_back(box);
  }
  return absl::OkStatus();
}

}  // namespace libreyolo::models::yolonas
