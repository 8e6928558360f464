// How far rounding moves a detector's results.
#ifndef LIBREYOLO_QUANTIZE_SENSITIVITY_H_
#define LIBREYOLO_QUANTIZE_SENSITIVITY_H_

#include <span>

#include "libreyolo/base/results.h"

namespace libreyolo::quantize {

// From 0, if `got` has each of `want` with the same box and confidence, to 1. Confident ones count
// most.
double Disagreement(std::span<const Detection> want, std::span<const Detection> got);

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_SENSITIVITY_H_
