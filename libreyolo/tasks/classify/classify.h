// Classifying or embedding the centre of an image.
#ifndef LIBREYOLO_TASKS_CLASSIFY_CLASSIFY_H_
#define LIBREYOLO_TASKS_CLASSIFY_CLASSIFY_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/image/preprocess.h"
#include "libreyolo/tasks/runner.h"

namespace libreyolo {

struct Classification {
  Preprocessing preprocessing;
  double crop_pct = 0.875;
  bool bicubic = false;
  bool rounds = false;    // The side that the image is resized to, which is otherwise truncated.
  bool squashes = false;  // Resizes the whole image instead, whatever its proportions.
  bool may_be_probabilities = false;  // Outputs that are at least 0 and sum to 1 stay as they are.

  // It is a Definition's `predict`, from which an export can read it back.
  absl::Status operator()(Runner& runner, const ImageView& image, const PredictOptions& options,
                          Results& results) const;
};

// The ids of the `count` likeliest classes, or of all if there are fewer.
std::vector<int> Likeliest(std::span<const float> probabilities, int count);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_CLASSIFY_CLASSIFY_H_
