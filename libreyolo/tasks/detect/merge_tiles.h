// From the detections of overlapping tiles to those of their image.
#ifndef LIBREYOLO_TASKS_DETECT_MERGE_TILES_H_
#define LIBREYOLO_TASKS_DETECT_MERGE_TILES_H_

#include <span>
#include <vector>

#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/results.h"
#include "libreyolo/image/canvas.h"

namespace libreyolo {

// `parts` has each tile's results, in its own pixels. Uses `iou`, `max_det` and `agnostic_nms`.
// Only boxes that lie near each other are compared.
std::vector<Detection> MergeTiles(std::span<const Rect> tiles, std::span<const Results> parts,
                                  ImageSize image, const PredictOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_MERGE_TILES_H_
