// Rounding a layer's weights to int8 so that their errors cancel on its usual inputs.
#ifndef QUANT_BALANCED_ROUNDING_H_
#define QUANT_BALANCED_ROUNDING_H_

#include <span>

#include "quant/packing.h"

namespace libreyolo::quant {

struct Moments {
  double mean = 0, variance = 0;
};

// Rounding each weight to the nearest code leaves errors that add up wherever inputs move together:
// through their means, and from one tap of a filter to the next. This takes the other neighbouring
// code where that costs little and cancels such a sum. The scales are those of PackedWeight::Of.
// `inputs` has an entry for each input channel.
PackedWeight RoundBalanced(const Tensor& weight, std::span<const Moments> inputs);

}  // namespace libreyolo::quant

#endif  // QUANT_BALANCED_ROUNDING_H_
