// Random layers and inputs, for the slots of every kind of convolution.
#ifndef KERNELS_CONV_PARITY_H_
#define KERNELS_CONV_PARITY_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "kernels/conv/conv.h"

namespace libreyolo::kernels {

// Successive rounds give pointwise, general, 3x3 and depthwise layers.
ConvLayer AnyConvLayer(Trial& trial);

ConvLayer RandomDepthwiseLayer(Trial& trial, int channels);

// Compares on a random size and epilogue. `first` is the layer that meets the input, which comes in
// `sources` parts. Without `with_sums` there is no addend or residual.
void CompareConvs(Trial& trial, const ConvShape& first, int out_channels, int sources,
                  double tolerance, const Conv& reference,
                  absl::FunctionRef<std::unique_ptr<Conv>()> make, bool with_sums = true);

// The same with each map in a random storage, as far as the kernel takes them. If it writes no
// narrow maps, nothing is compared. `tolerance` is for floats; unless it is 0, a narrow output may
// also be one step off. Inputs are bytes only if `input_coding` says how the layer rounds them.
void CompareNarrowConvs(Trial& trial, const ConvShape& first, int out_channels, int sources,
                        double tolerance, const Conv& reference,
                        absl::FunctionRef<std::unique_ptr<Conv>()> make,
                        const CodingTable* input_coding = nullptr);

}  // namespace libreyolo::kernels

#endif  // KERNELS_CONV_PARITY_H_
