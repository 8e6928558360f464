// Restoring an image of any size, in bounded memory.
#ifndef LIBREYOLO_TASKS_DENSE_RESTORE_H_
#define LIBREYOLO_TASKS_DENSE_RESTORE_H_

#include "absl/status/status.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/image/image.h"
#include "libreyolo/tasks/runner.h"

namespace libreyolo {

struct Restoration {
  int scale = 1;
  int multiple = 1;              // Each side of the input is a multiple of this.
  int whole_pixels = 640 * 512;  // A larger image is cut into tiles.
};

absl::Status Restore(const Restoration& restoration, Runner& runner, const ImageView& image,
                     const PredictOptions& options, Results& results);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DENSE_RESTORE_H_
