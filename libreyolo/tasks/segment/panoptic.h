// Giving each pixel to at most one of some masks.
#ifndef LIBREYOLO_TASKS_SEGMENT_PANOPTIC_H_
#define LIBREYOLO_TASKS_SEGMENT_PANOPTIC_H_

#include <span>

#include "libreyolo/base/results.h"
#include "libreyolo/base/view.h"
#include "libreyolo/image/resample.h"

namespace libreyolo {

// `logits` is [1, proposals, height, width], and the proposals' ids are ignored. A pixel goes to
// the one whose confidence times its share there is greatest. One that wins no more than 80% of its
// own area is dropped, and stuff of one class is joined.
void FusePanoptic(const View& logits, std::span<const Segment> proposals, const Taps& down,
                  const Taps& across, ThreadPool& pool, Results& results);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_SEGMENT_PANOPTIC_H_
