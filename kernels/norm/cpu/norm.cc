#include "kernels/norm/cpu/norm.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/norm/cpu/norm.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// Few enough that the strips of a tile are read as one stream.
constexpr int kTileRows = 16;

HWY_INLINE Vector ThroughActivation(Activation activation, Vector gradient, Vector z) {
  if (activation == Activation::kNone) return gradient;
  if (activation == Activation::kRelu) return hn::IfThenElseZero(hn::Gt(z, Splat(0)), gradient);
  const Vector share = Sigmoid(z);
  return hn::Mul(hn::Mul(gradient, share), hn::MulAdd(z, hn::Sub(Splat(1), share), Splat(1)));
}

template <NormPass kPass, class Access>
HWY_INLINE void Strip(const NormArgs& args, int begin, int end, int channel, Access access) {
  using enum NormPass;
  const auto of_channels = [&](const float* values, bool used) LY_INLINE_LAMBDA {
    return used ? access.Load(values + channel) : Splat(0);
  };
  const Vector centre = of_channels(args.centre, true),
               scale = of_channels(args.scale, kPass != kMoments),
               shift = of_channels(args.shift, kPass != kMoments),
               slope = of_channels(args.slope, kPass == kInputGradient),
               offset = of_channels(args.offset, kPass == kInputGradient);
  Vector sum = Splat(0), weighted = Splat(0);
  for (int64_t row = begin; row < end; ++row) {
    const int64_t at = row * args.channels + channel;
    const Vector d = hn::Sub(access.Load(args.input + at), centre), z = hn::MulAdd(d, scale, shift);
    Vector term = d;
    if constexpr (kPass == kApply) {
      access.Store(args.activation == Activation::kSilu   ? Silu(z)
                   : args.activation == Activation::kRelu ? Relu(z)
                                                          : z,
                   args.output + at);
    } else if constexpr (kPass != kMoments) {
      term = ThroughActivation(
          args.activation, access.Load(args.gradient + row * args.gradient_stride + channel), z);
    }
    if constexpr (kPass == kInputGradient)
      access.Store(hn::MulAdd(term, scale, hn::MulAdd(d, slope, offset)), args.output + at);
    sum = hn::Add(sum, term);
    weighted = hn::MulAdd(term, d, weighted);
  }
  if constexpr (kPass == kMoments || kPass == kGradientSums) {
    float *sums = args.output + channel, *products = sums + args.channels;
    access.Store(hn::Add(access.Load(sums), sum), sums);
    access.Store(hn::Add(access.Load(products), weighted), products);
  }
}

template <NormPass kPass>
HWY_NOINLINE void RunPass(const NormArgs args) {
  if (args.sums()) std::fill_n(args.output, 2 * args.channels, 0.0f);
  for (int begin = 0; begin < args.rows; begin += kTileRows) {
    const int end = std::min(begin + kTileRows, args.rows);
    int channel = 0;
    for (; channel + kLanes <= args.channels; channel += kLanes)
      Strip<kPass>(args, begin, end, channel, WholeVector{});
    if (const size_t rest = args.channels - channel)
      Strip<kPass>(args, begin, end, channel, PartialVector{rest});
  }
}

}  // namespace

void NormAll(const NormArgs& args) {
  using enum NormPass;
  constexpr void (*kPasses[])(NormArgs) = {RunPass<kMoments>, RunPass<kApply>,
                                           RunPass<kGradientSums>, RunPass<kInputGradient>};
  kPasses[static_cast<int>(args.pass)](args);
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(NormAll);

void VectorNorm(const NormArgs& args) { HWY_DYNAMIC_DISPATCH(NormAll)(args); }

}  // namespace libreyolo::kernels
#endif
