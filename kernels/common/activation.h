#ifndef KERNELS_COMMON_ACTIVATION_H_
#define KERNELS_COMMON_ACTIVATION_H_

#include <algorithm>
#include <cmath>

namespace libreyolo::kernels {

enum class Activation { kNone, kRelu, kSigmoid, kSilu, kGelu, kHardSwish };
// Those that every kernel computes. Hard swish reaches only the slot for special convolutions.
inline constexpr int kActivationCount = static_cast<int>(Activation::kGelu) + 1;

// The definition that the vector forms are tested against. NaN stays NaN.
inline double ReferenceActivate(Activation activation, double x) {
  switch (activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return x < 0 ? 0 : x;
    case Activation::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::kGelu:
      return x * std::erfc(-x / std::sqrt(2.0)) / 2;
    case Activation::kHardSwish:
      return x * std::clamp(x + 3, 0.0, 6.0) / 6;
  }
  return x;
}

}  // namespace libreyolo::kernels

#endif  // KERNELS_COMMON_ACTIVATION_H_
