#include "libreyolo/models/foreign/decode.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/tasks/detect/candidates.h"
#include "libreyolo/tasks/detect/nms.h"
#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo::models::foreign {
namespace {

// The numbers of each object of the first image, wherever they lie.
struct Table {
  // `by_column` and `single` say that objects are along the last axis, with several numbers or one.
  explicit Table(const View& view, bool by_column = false, bool single = false)
      : data(view.data()) {
    const int last = view.layout.rank() - 1, objects = by_column || single ? last : last - 1;
    count = view.side(objects);
    row_stride = view.layout.strides[objects];
    stride = view.layout.strides[by_column ? last - 1 : last];
  }

  float operator()(int row, int column = 0) const {
    return data[row * row_stride + column * stride];
  }

  const float* data;
  int count;
  int64_t row_stride, stride;
};

// From the pixels of the image to those of a map that covers the network's input.
Taps TapsInto(int map, int input, int image, float scale, int offset) {
  Taps taps = {2};
  for (int i = 0; i < image; ++i) {
    const double place =
        std::clamp(((i + 0.5) * scale + offset) * map / input - 0.5, 0.0, map - 1.0);
    const int first = static_cast<int>(place);
    taps.sources.insert(taps.sources.end(), {first, std::min(first + 1, map - 1)});
    taps.weights.insert(taps.weights.end(), {1 - (place - first), place - first});
  }
  return taps;
}

Mask MaskInImage(const View& planes, int plane, const RawOutputs& raw, const Box* within) {
  const Placement& at = raw.placement;
  return MaskAbove(
      planes, plane,
      TapsInto(planes.side(2), raw.input_size.height, raw.original_size.height, at.scale_y, at.top),
      TapsInto(planes.side(3), raw.input_size.width, raw.original_size.width, at.scale_x, at.left),
      0, within);
}

class RowDecoder {
 public:
  RowDecoder(const Reading& reading, const RawOutputs& raw, const PredictOptions& options)
      : reading_(reading),
        raw_(raw),
        options_(options),
        final_(reading.layout == Layout::kBoxes),
        rows_(raw.outputs[reading.main >= 0 ? reading.main : reading.boxes],
              reading.layout == Layout::kColumns),
        first_class_(reading.layout == Layout::kColumns ? 4 : 5),
        first_extra_(final_ ? 6 : first_class_ + reading.classes) {}

  absl::Status Run(Results& results) const {
    DecodeScratch& scratch = DecodeScratch::Prepared(rows_.count, reading_.classes, options_);
    LY_RETURN_IF_ERROR(final_ ? ProposeFinal(scratch) : ProposeBestClasses(scratch));
    std::ranges::sort(scratch.proposals,
                      [](const Proposal& a, const Proposal& b) { return b < a; });
    const double iou = final_ && !options_.agnostic_nms ? 1 : options_.iou;
    const bool turned = reading_.task == TaskId::kObb;
    Suppressor suppressor({.iou = turned ? 1 : iou,
                           .max_det = options_.max_det,
                           .agnostic_nms = options_.agnostic_nms});
    for (const auto [confidence, row, id] : scratch.proposals) {
      if (suppressor.full()) break;
      const Box in_input = BoxAt(row);
      if (std::isnan(in_input.width() + in_input.height())) return NotANumber();
      const RotatedBox rotated = turned ? RotatedAt(row, in_input) : RotatedBox();
      const Box box = turned ? BoxInImage(BoundsOf(CornersOf(rotated)), {}, raw_.original_size)
                             : BoxInImage(in_input, raw_.placement, raw_.original_size);
      if (!(box.width() > 0 && box.height() > 0) ||
          (turned && Overlaps(rotated, id, iou, results)) ||
          !suppressor.Offer({box, confidence, id}))
        continue;
      results.detections.push_back({box, confidence, id});
      if (turned) results.rotated_boxes.push_back(rotated);
      if (reading_.task == TaskId::kPose) results.keypoints.push_back(KeypointsAt(row));
      if (reading_.task == TaskId::kSegment) results.masks.push_back(MaskAt(row, box));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ProposeBestClasses(DecodeScratch& scratch) const {
    const auto threshold = static_cast<float>(options_.conf);
    for (int row = 0; row < rows_.count; ++row) {
      const float objectness = first_class_ == 5 ? rows_(row, 4) : 1;
      if (objectness <= threshold) continue;
      int best = 0;
      float largest = rows_(row, first_class_);
      for (int id = 1; id < reading_.classes; ++id) {
        if (const float score = rows_(row, first_class_ + id); score > largest) {
          largest = score;
          best = id;
        }
      }
      const float confidence = objectness * largest;
      if (std::isnan(confidence)) return NotANumber();
      if (confidence > threshold) LY_RETURN_IF_ERROR(Propose({confidence, row, best}, scratch));
    }
    return absl::OkStatus();
  }

  absl::Status ProposeFinal(DecodeScratch& scratch) const {
    const auto list = [&](int output) {
      return output < 0 ? std::nullopt : std::optional(Table(raw_.outputs[output], false, true));
    };
    const std::optional<Table> scores = list(reading_.scores), labels = list(reading_.labels);
    if ((scores && scores->count != rows_.count) || (labels && labels->count != rows_.count))
      return Invalid("its boxes, scores and labels differ in number.");
    for (int row = 0; row < rows_.count; ++row) {
      const float confidence = scores ? (*scores)(row) : rows_(row, 4),
                  label = labels ? (*labels)(row) : rows_(row, 5);
      if (std::isnan(confidence)) return NotANumber();
      if (confidence <= static_cast<float>(options_.conf)) continue;
      if (!(label >= 0 && label < static_cast<float>(reading_.classes) &&
            label == std::floor(label))) {
        return Invalid("it gave the class ", label, ", but has names for ", reading_.classes,
                       ". Check layout, and give all the names as class_names.");
      }
      LY_RETURN_IF_ERROR(Propose({confidence, row, static_cast<int>(label)}, scratch));
    }
    return absl::OkStatus();
  }

  static absl::Status Propose(const Proposal& proposal, DecodeScratch& scratch) {
    // An int8 or fp16 file may pass 1 by a little.
    if (proposal.confidence > 1.05f)
      return Invalid("it gave a confidence of ", proposal.confidence,
                     ", so its outputs are not in this layout. Check layout and task.");
    if (scratch.wanted[proposal.class_id]) scratch.proposals.push_back(proposal);
    return absl::OkStatus();
  }

  Box BoxAt(int row) const {
    float x = rows_(row, 0), y = rows_(row, 1), width = rows_(row, 2), height = rows_(row, 3);
    if (final_ && reading_.task != TaskId::kObb) return {x, y, width, height};
    if (reading_.layout == Layout::kYolox) {
      int stride = 8, cell = row;
      const auto cells = [&] {
        return (raw_.input_size.height / stride) * (raw_.input_size.width / stride);
      };
      for (; cell >= cells(); stride *= 2) cell -= cells();
      const auto [line, column] = std::div(cell, raw_.input_size.width / stride);
      const auto size = static_cast<float>(stride);
      x = (x + static_cast<float>(column)) * size;
      y = (y + static_cast<float>(line)) * size;
      width = std::exp(width) * size;
      height = std::exp(height) * size;
    }
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }

  Keypoint InImage(float x, float y) const {
    const Placement& at = raw_.placement;
    return {(x - static_cast<float>(at.left)) / at.scale_x,
            (y - static_cast<float>(at.top)) / at.scale_y, 1};
  }

  RotatedBox RotatedAt(int row, const Box& box) const {
    const RotatedBox in_input = {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, box.width(),
                                 box.height(), rows_(row, first_extra_)};
    std::vector<Point> corners;
    for (const Point corner : CornersOf(in_input)) {
      const Keypoint moved = InImage(static_cast<float>(corner.x), static_cast<float>(corner.y));
      corners.push_back({moved.x, moved.y});
    }
    return std::isfinite(in_input.angle + in_input.width + in_input.height) ? SmallestBox(corners)
                                                                            : RotatedBox();
  }

  bool Overlaps(const RotatedBox& box, int id, double iou, const Results& results) const {
    for (size_t i = 0; i < results.detections.size(); ++i) {
      if ((options_.agnostic_nms || results.detections[i].class_id == id) && iou < 1 &&
          PolygonIou(CornersOf(box), CornersOf(results.rotated_boxes[i])) > iou)
        return true;
    }
    return false;
  }

  std::vector<Keypoint> KeypointsAt(int row) const {
    std::vector<Keypoint> keypoints;
    for (int at = first_extra_; at < first_extra_ + reading_.extras;
         at += reading_.keypoint_values) {
      keypoints.push_back(InImage(rows_(row, at), rows_(row, at + 1)));
      if (reading_.keypoint_values > 2) keypoints.back().confidence = rows_(row, at + 2);
    }
    return keypoints;
  }

  // The object's extras weigh the prototypes.
  Mask MaskAt(int row, const Box& box) const {
    const View& prototypes = raw_.outputs[reading_.masks];
    const Tensor logits =
        Tensor::Zeros(DType::kFloat32, {1, 1, prototypes.side(2), prototypes.side(3)});
    float* to = logits.floats().data();
    for (int y = 0; y < prototypes.side(2); ++y) {
      for (int x = 0; x < prototypes.side(3); ++x, ++to) {
        for (int i = 0; i < reading_.extras; ++i)
          *to += rows_(row, first_extra_ + i) * prototypes(i, y, x);
      }
    }
    return MaskInImage(View::Of(logits), 0, raw_, &box);
  }

  const Reading& reading_;
  const RawOutputs& raw_;
  const PredictOptions& options_;
  const bool final_;
  const Table rows_;
  const int first_class_, first_extra_;
};

absl::Status DecodeDetr(const Reading& reading, const RawOutputs& raw,
                        const PredictOptions& options, Results& results) {
  const Tensor logits = CopyOf(raw.outputs[reading.main]),
               boxes = CopyOf(raw.outputs[reading.boxes]);
  const bool softmax = reading.layout == Layout::kDetrSoftmax;
  const QueryDecoding decoding = {
      .softmax = softmax,
      .coco_category_ids = logits.shape()[2] - softmax != reading.classes,
      .classes = reading.classes};
  std::vector<int> queries;
  LY_ASSIGN_OR_RETURN(results.detections, DecodeQueries(View::Of(logits), View::Of(boxes), decoding,
                                                        raw.input_size, options, &queries));
  for (auto query = queries.begin(); Detection& found : results.detections) {
    found.box = BoxInImage(found.box, raw.placement, raw.original_size);
    if (reading.task == TaskId::kSegment)
      results.masks.push_back(MaskInImage(raw.outputs[reading.masks], *query++, raw, nullptr));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Decode(const Reading& reading, const RawOutputs& raw, const PredictOptions& options,
                    Results& results) {
  if (reading.layout == Layout::kDetr || reading.layout == Layout::kDetrSoftmax)
    return DecodeDetr(reading, raw, options, results);
  if (reading.layout == Layout::kYolox &&
      YoloxGrids(raw.input_size, raw.outputs[reading.main].side(1)) == 0)
    return Invalid("its rows do not match YOLOX's grids at this imgsz. Check layout.");
  return RowDecoder(reading, raw, options).Run(results);
}

}  // namespace libreyolo::models::foreign
