// For models that look at one person or face at a time.
#ifndef LIBREYOLO_TASKS_REGIONS_H_
#define LIBREYOLO_TASKS_REGIONS_H_

#include <vector>

#include "libreyolo/base/predict_options.h"

namespace libreyolo {

// The most confident `max_det` of the options' regions that reach `conf`, as class 0; or, if the
// options have none, the whole image.
std::vector<Detection> RegionsToSee(const PredictOptions& options, ImageSize image);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_REGIONS_H_
