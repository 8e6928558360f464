// From a dense detector's output to detections in the source image.
#ifndef LIBREYOLO_TASKS_DETECT_DECODE_H_
#define LIBREYOLO_TASKS_DETECT_DECODE_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/results.h"
#include "libreyolo/image/preprocess.h"

namespace libreyolo {

// What a row holds before its class probabilities. Lengths are in pixels of the network's input.
enum class RowLayout {
  kCentreSizeObjectness,  // YOLOX. An anchor proposes its best class only.
  kCorners,               // YOLO9. An anchor proposes every class above the threshold.
};

// With every class of every anchor a candidate, only so many of the best are looked at.
inline constexpr int kMaxCornerCandidates = 30000;

// One image's output, with a row for each anchor.
struct AnchorRows {
  RowLayout layout = RowLayout::kCorners;
  const float* rows = nullptr;
  int anchors = 0;
  ptrdiff_t row_stride = 0;  // In floats.
  int class_count = 0;
  bool suppresses = true;  // Otherwise the best `max_det` are all that is looked at.
};

// From the input back to the image, and clipped to it.
Box BoxInImage(const Box& box, const Placement& placement, ImageSize size);

// Maps the boxes above `options.conf` back to the image, clips them, drops the empty ones and
// suppresses overlaps. Equal confidences are ordered by anchor, then by class. Requires valid
// options. Fails with DataLoss if the output holds a NaN.
absl::StatusOr<std::vector<Detection>> DecodeDetections(const AnchorRows& output,
                                                        const Placement& placement,
                                                        ImageSize original_size,
                                                        const PredictOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_DECODE_H_
