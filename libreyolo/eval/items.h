// The metrics of classes, points and text.
#ifndef LIBREYOLO_EVAL_ITEMS_H_
#define LIBREYOLO_EVAL_ITEMS_H_

#include <span>

#include "libreyolo/data/dataset.h"
#include "libreyolo/eval/metric_state.h"

namespace libreyolo::eval {

void AccumulateClass(std::span<const float> probabilities, int label, MetricState& sums);
NamedMetrics ClassifyMetrics(const MetricState& sums);

// A point hits the centre of a label's box within 0.01 of the image's sides.
void AccumulatePoints(const Results& results, std::span<const Label> labels, MetricState& sums);
NamedMetrics PointMetrics(const MetricState& sums);

// A label whose text is "###" is neither sought nor held against what is found there.
void AccumulateText(std::span<const TextLine> found, std::span<const TextLine> labels,
                    MetricState& sums);
NamedMetrics TextMetrics(const MetricState& sums);

}  // namespace libreyolo::eval

#endif  // LIBREYOLO_EVAL_ITEMS_H_
