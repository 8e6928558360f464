// From YOLO-NAS's outputs, which begin with boxes and scores for each anchor, to results.
#ifndef LIBREYOLO_MODELS_YOLONAS_DECODE_H_
#define LIBREYOLO_MODELS_YOLONAS_DECODE_H_

#include "absl/status/status.h"
#include "libreyolo/models/family.h"

namespace libreyolo::models::yolonas {

// Also reads keypoints, if there are outputs for them.
absl::Status DecodeNasBoxes(const RawOutputs& raw, const PredictOptions& options, Results& results);
absl::Status DecodeNasRotated(const RawOutputs& raw, const PredictOptions& options,
                              Results& results);

}  // namespace libreyolo::models::yolonas

#endif  // LIBREYOLO_MODELS_YOLONAS_DECODE_H_
