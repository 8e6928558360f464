#include "quant/balanced_rounding.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace libreyolo::quant {

PackedWeight RoundBalanced(const Tensor& weight, std::span<const Moments> inputs) {
  constexpr double kTapCorrelation =
      0.75;  // The share of a tap's variance that the others have too.
  constexpr double kLeastUrgency = 0.02;
  const Tensor floats = weight.ToFloat32();
  const PackedWeight packed = PackedWeight::Of(floats, {});
  const int64_t columns = packed.columns(), taps = columns / std::ssize(inputs);
  const float* value = floats.floats().data();
  auto* code = reinterpret_cast<int8_t*>(packed.codes.bytes().data());
  for (const float scale : packed.scales.floats()) {
    double shift = 0;  // Of the output's mean, by the errors so far, in steps.
    int64_t left = columns;
    for (const auto [mean, variance] : inputs) {
      double of_filter = 0;  // The sum of the errors of this channel's taps so far.
      for (int64_t tap = 0; tap < taps; ++tap, ++value, ++code, --left) {
        // The shift matters only at the end, and the more weights are left, the cheaper its cure.
        const double urgency = std::max(kLeastUrgency, 1.0 / static_cast<double>(left));
        const double shared = variance * kTapCorrelation / static_cast<double>(taps - tap);
        // The cost of an error e is own e^2 + shared (of_filter + e)^2 + urgency (shift + mean
        // e)^2.
        const double curvature = variance * (1 - kTapCorrelation) + shared + urgency * mean * mean;
        const double best =
            curvature > 0 ? -(shared * of_filter + urgency * mean * shift) / curvature : 0;
        const double exact = *value / scale;
        // The largest keeps its code, since kernels find the scale again from it.
        if (std::abs(*code) < 127)
          *code = static_cast<int8_t>(
              std::clamp(std::rint(exact + best), std::floor(exact), std::ceil(exact)));
        of_filter += *code - exact;
        shift += mean * (*code - exact);
      }
    }
  }
  return packed;
}

}  // namespace libreyolo::quant
