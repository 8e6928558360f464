// Showing the results of any task on their image.
#ifndef LIBREYOLO_TASKS_PICTURE_H_
#define LIBREYOLO_TASKS_PICTURE_H_

#include <cstdint>
#include <span>

#include "libreyolo/base/results.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

// Draws on the image, which a restoration replaces. `track_ids` are as for DrawDetections.
void DrawResults(const Results& results, Image& image, std::span<const int64_t> track_ids = {});

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_PICTURE_H_
