// How far the masks, keypoints or rotated boxes of one image overlap its labels.
#ifndef LIBREYOLO_EVAL_OVERLAPS_H_
#define LIBREYOLO_EVAL_OVERLAPS_H_

#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/eval/score.h"

namespace libreyolo {

Matching MatchingOf(TaskId task);

// Fills the overlaps and areas of `image`, whose detections are those of `results`. Fails if the
// labels have another number of keypoints. Without `sigmas`, they are the usual ones.
absl::Status MeasureOverlaps(const Results& results, std::span<const double> sigmas,
                             ScoredImage& image);

}  // namespace libreyolo

#endif  // LIBREYOLO_EVAL_OVERLAPS_H_
