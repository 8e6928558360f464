// The passes of a BatchNorm in training, with the activation that follows it. Fused, they keep one
// tensor for the backward pass where two operators would keep two.
#ifndef KERNELS_NORM_NORM_H_
#define KERNELS_NORM_NORM_H_

#include <cstdint>

#include "kernels/common/activation.h"
#include "kernels/registry.h"

namespace libreyolo::kernels {

// With d = input - centre, z = d * scale + shift, and g = gradient * activation'(z):
enum class NormPass {
  kMoments,        // output[0] sums d over the rows, and output[1] d * d.
  kApply,          // output = activation(z)
  kGradientSums,   // output[0] sums g, and output[1] g * d.
  kInputGradient,  // output = g * scale + d * slope + offset
};

// A pass is short, and runs on the calling thread.
struct NormArgs {
  NormPass pass;
  Activation activation = Activation::kNone;  // Or kRelu or kSilu.
  int rows = 0, channels = 0;
  const float* input = nullptr;  // [rows][channels], finite.
  const float* gradient = nullptr;
  int64_t gradient_stride = 0;  // From row to row.
  // [channels] each, where the pass uses them.
  const float *centre = nullptr, *scale = nullptr, *shift = nullptr, *slope = nullptr,
              *offset = nullptr;
  float* output = nullptr;  // [rows or 2][channels]

  bool sums() const { return pass == NormPass::kMoments || pass == NormPass::kGradientSums; }
};

void ReferenceNorm(const NormArgs& args);

Slot<void(const NormArgs&)>& NormSlot();

}  // namespace libreyolo::kernels

#endif  // KERNELS_NORM_NORM_H_
