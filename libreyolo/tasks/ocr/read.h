// Reading the text of an image: one network finds its lines, and another spells each.
#ifndef LIBREYOLO_TASKS_OCR_READ_H_
#define LIBREYOLO_TASKS_OCR_READ_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/image/preprocess.h"
#include "libreyolo/tasks/ocr/regions.h"
#include "libreyolo/tasks/runner.h"

namespace libreyolo {

inline constexpr ImageSize kLeastLineInput = {48, 320};
inline constexpr Preprocessing kPagePreprocessing = {.filter = ResizeFilter::kOpenCvBilinear,
                                                     .fit = Fit::kStretch,
                                                     .channel_order = ChannelOrder::kBgr,
                                                     .divisor = 255,
                                                     .imagenet = true};

struct Reading {
  std::vector<std::string> charset;  // The first is the blank.
  RegionOptions regions;
};

// `runner.imgsz` bounds the longer side at which lines are sought.
absl::Status ReadLines(const Reading& reading, Runner& runner, const ImageView& image,
                       const PredictOptions& options, Results& results);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_OCR_READ_H_
