// Random layers and inputs, for the slots of every kind of convolution.
#ifndef KERNELS_CONV_PARITY_H_
#define KERNELS_CONV_PARITY_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "kernels/conv/conv.h"

namespace libreyolo::kernels {

// Successive rounds give pointwise, general, 3x3 and depthwise layers.
ConvLayer AnyConvLayer(Trial& trial);

// Compares on a random size and epilogue. `first` is the layer that meets the input, which comes in
// `sources` parts. Without `with_sums` there is no addend or residual.
void CompareConvs(Trial& trial, const ConvShape& first, int out_channels, int sources,
                  double tolerance, const Conv& reference,
                  absl::FunctionRef<std::unique_ptr<Conv>()> make, bool with_sums = true);

}  // namespace libreyolo::kernels

#endif  // KERNELS_CONV_PARITY_H_
