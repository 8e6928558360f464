// Panoptic quality, as Kirillov and others defined it for COCO.
#ifndef LIBREYOLO_EVAL_PANOPTIC_H_
#define LIBREYOLO_EVAL_PANOPTIC_H_

#include <cstdint>
#include <vector>

#include "libreyolo/base/results.h"
#include "libreyolo/data/task_labels.h"
#include "libreyolo/eval/metric_state.h"

namespace libreyolo::eval {

// The two maps have one size.
void AccumulatePanoptic(const Results& results, const PixelMap<int32_t>& map,
                        const PanopticLabel& label, const std::vector<bool>& is_thing,
                        MetricState& sums);
NamedMetrics PanopticMetrics(const MetricState& sums);

}  // namespace libreyolo::eval

#endif  // LIBREYOLO_EVAL_PANOPTIC_H_
