// The metrics of classes, points and text.
#ifndef LIBREYOLO_EVAL_ITEMS_H_
#define LIBREYOLO_EVAL_ITEMS_H_

#include <span>

#include "libreyolo/data/dataset.h"
#include "libreyolo/eval/tally.h"

namespace libreyolo::eval {

void TallyClass(std::span<const float> probabilities, int label, Sums& sums);
NamedMetrics ClassifyMetrics(const Sums& sums);

// A point hits the centre of a label's box within 0.01 of the image's sides.
void TallyPoints(const Results& results, std::span<const Label> labels, Sums& sums);
NamedMetrics PointMetrics(const Sums& sums);

// A label whose text is "###" is neither sought nor held against what is found there.
void TallyText(std::span<const TextLine> found, std::span<const TextLine> labels, Sums& sums);
NamedMetrics TextMetrics(const Sums& sums);

}  // namespace libreyolo::eval

#endif  // LIBREYOLO_EVAL_ITEMS_H_
