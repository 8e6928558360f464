#include "kernels/norm/norm.h"

namespace libreyolo::kernels {
namespace {

double Slope(Activation activation, double z) {
  if (activation != Activation::kSilu) return activation == Activation::kNone || z > 0;
  const double share = ReferenceActivate(Activation::kSigmoid, z);
  return share * (1 + z * (1 - share));
}

}  // namespace

void ReferenceNorm(const NormArgs& args) {
  for (int c = 0; c < args.channels; ++c) {
    double sum = 0, weighted = 0;
    for (int64_t row = 0; row < args.rows; ++row) {
      const int64_t at = row * args.channels + c;
      const double d = args.input[at] - args.centre[c];
      double term = d;
      if (args.pass != NormPass::kMoments) {
        const double z = d * args.scale[c] + args.shift[c];
        term = args.pass == NormPass::kApply
                   ? ReferenceActivate(args.activation, z)
                   : args.gradient[row * args.gradient_stride + c] * Slope(args.activation, z);
      }
      if (args.pass == NormPass::kInputGradient)
        term = term * args.scale[c] + d * args.slope[c] + args.offset[c];
      if (!args.sums()) args.output[at] = static_cast<float>(term);
      sum += term;
      weighted += term * d;
    }
    if (!args.sums()) continue;
    args.output[c] = static_cast<float>(sum);
    args.output[args.channels + c] = static_cast<float>(weighted);
  }
}

}  // namespace libreyolo::kernels
