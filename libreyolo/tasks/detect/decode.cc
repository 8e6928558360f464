#include "libreyolo/tasks/detect/decode.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "libreyolo/base/status.h"
#include "libreyolo/tasks/detect/candidates.h"
#include "libreyolo/tasks/detect/nms.h"
#include "libreyolo/tasks/detect/row_maxima.h"

namespace libreyolo {
namespace {

absl::Status Propose(const AnchorRows& output, const PredictOptions& options,
                     DecodeScratch& scratch) {
  const bool has_objectness = output.layout == RowLayout::kCentreSizeObjectness;
  const int first_class = has_objectness ? 5 : 4;
  auto& [maxima, wanted, proposals] = scratch;
  if (!RowMaxima(output.rows + first_class, output.row_stride, output.class_count, maxima)) {
    return NotANumber();
  }
  const auto threshold = static_cast<float>(options.conf);  // PyTorch compares in single precision.
  for (int anchor = 0; anchor < output.anchors; ++anchor) {
    const float* row = output.rows + anchor * output.row_stride;
    const float objectness = has_objectness ? row[4] : 1;
    const float best = objectness * maxima[anchor];
    if (std::isnan(row[0] + row[1] + row[2] + row[3] + best)) return NotANumber();
    if (best <= threshold) continue;
    for (int class_id = 0; class_id < output.class_count; ++class_id) {
      const float confidence = objectness * row[first_class + class_id];
      if (has_objectness ? confidence != best : confidence <= threshold) continue;
      if (wanted[class_id]) proposals.push_back({confidence, anchor, class_id});
      if (has_objectness) break;
    }
  }
  return absl::OkStatus();
}

Box BoxInInput(const AnchorRows& output, int anchor) {
  const float* row = output.rows + anchor * output.row_stride;
  if (output.layout == RowLayout::kCorners) return {row[0], row[1], row[2], row[3]};
  return {row[0] - row[2] / 2, row[1] - row[3] / 2, row[0] + row[2] / 2, row[1] + row[3] / 2};
}

}  // namespace

Box BoxInImage(const Box& box, const Placement& placement, ImageSize size) {
  const auto unplace = [](float value, int offset, float scale, int limit) {
    return std::clamp((value - static_cast<float>(offset)) / scale, 0.f, static_cast<float>(limit));
  };
  return {unplace(box.x1, placement.left, placement.scale_x, size.width),
          unplace(box.y1, placement.top, placement.scale_y, size.height),
          unplace(box.x2, placement.left, placement.scale_x, size.width),
          unplace(box.y2, placement.top, placement.scale_y, size.height)};
}

absl::StatusOr<std::vector<Detection>> DecodeDetections(const AnchorRows& output,
                                                        const Placement& placement,
                                                        ImageSize original_size,
                                                        const PredictOptions& options) {
  DecodeScratch& scratch = DecodeScratch::Prepared(output.anchors, output.class_count, options);
  LY_RETURN_IF_ERROR(Propose(output, options, scratch));
  std::vector<Proposal>& heap = scratch.proposals;
  int64_t left = std::ssize(heap);
  if (output.layout == RowLayout::kCorners) {
    left = std::min<int64_t>(
        left, std::max(options.max_det, output.suppresses ? kMaxCornerCandidates : 0));
  }
  // A heap, not a sort: at a low threshold `max_det` is reached long before the last candidate.
  std::make_heap(heap.begin(), heap.end());
  Suppressor suppressor({.iou = output.suppresses || options.agnostic_nms ? options.iou : 1,
                         .max_det = options.max_det,
                         .agnostic_nms = options.agnostic_nms});
  for (; left > 0 && !suppressor.full(); --left) {
    std::pop_heap(heap.begin(), heap.end());
    const auto [confidence, anchor, class_id] = heap.back();
    heap.pop_back();
    const Box box = BoxInImage(BoxInInput(output, anchor), placement, original_size);
    if (box.width() > 0 && box.height() > 0) suppressor.Offer({box, confidence, class_id});
  }
  return std::move(suppressor).Finish();
}

}  // namespace libreyolo
