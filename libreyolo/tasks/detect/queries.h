// From the output of a detector with a set of queries to detections in the source image.
#ifndef LIBREYOLO_TASKS_DETECT_QUERIES_H_
#define LIBREYOLO_TASKS_DETECT_QUERIES_H_

#include <climits>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/view.h"

namespace libreyolo {

// COCO numbers its 80 classes from 1 to 90, with gaps.
inline constexpr int kCocoCategoryIds = 91;
// The class of a category id, or -1 for a gap.
int CocoClassOf(int category_id);

struct QueryDecoding {
  // A query proposes its best class, by a softmax whose last column means no object. Otherwise it
  // proposes every class, by a sigmoid.
  bool softmax = false;
  bool coco_category_ids = false;  // The columns are these, not classes.
  int classes = 0;
  bool boxes_first = false;  // Among the outputs.
  bool skips_gaps = false;   // Otherwise a column that is no class takes a place among the best.
  int most = INT_MAX;        // Detections, whatever `max_det` is.

  // -1 for a column that is no class.
  int ClassOf(int column) const {
    return coco_category_ids ? CocoClassOf(column) : column < classes ? column : -1;
  }
};

// `logits` is [1, queries, columns] and `boxes` [1, queries, 4], centre and size in 0..1, with
// contiguous rows. Boxes are not clipped, and are suppressed only for `agnostic_nms`. If
// given, `chosen` receives the query of each detection.
absl::StatusOr<std::vector<Detection>> DecodeQueries(const View& logits, const View& boxes,
                                                     const QueryDecoding& decoding,
                                                     ImageSize original_size,
                                                     const PredictOptions& options,
                                                     std::vector<int>* chosen = nullptr);

// The box of one of the queries in [1, queries, 4], in a picture of this size.
Box BoxOf(const View& boxes, int query, ImageSize size);

// How open-vocabulary detectors end: clips, drops what is empty or unwanted, and keeps the best.
absl::StatusOr<std::vector<Detection>> KeepBest(std::vector<Detection> found, ImageSize image,
                                                const PredictOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_QUERIES_H_
