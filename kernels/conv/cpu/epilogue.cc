#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/epilogue.cc"
#include "hwy/foreach_target.h"

#include "kernels/conv/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// Keeps the compiler from fusing a product into the next sum, so that every CPU gives the same
// bits.
HWY_INLINE Vector RoundedProduct(Vector a, Vector b) { return InRegister(hn::Mul(a, b)); }

struct Block {
  const float* sums;
  int64_t stride;
  Range pixels, channels;
  Rescaling by;
};

// The first four rows of a block, from the channel `offset` places on.
template <class Access>
HWY_INLINE Quad LoadSums(const Block& block, int offset, Access access) {
  const Rescaling& by = block.by;
  Quad quad;
  LY_UNROLL for (int i = 0; i < 4; ++i) quad[i] =
      hn::LoadU(kFloats, block.sums + i * block.stride + offset);
  if (!by.scales) return quad;
  if (HWY_LIKELY(by.integers)) {
    LY_UNROLL for (Vector& sum : quad) sum = hn::ConvertTo(kFloats, hn::BitCast(kInts, sum));
  }
  if (by.pixel_scales) {
    LY_UNROLL for (int i = 0; i < 4; ++i) quad[i] = hn::Mul(quad[i], Splat(by.pixel_scales[i]));
  }
  const int channel = block.channels.begin + offset;
  const Vector scale = access.Load(by.scales + channel), bias = access.Load(by.bias + channel);
  LY_UNROLL for (Vector& sum : quad) sum = hn::Add(RoundedProduct(sum, scale), bias);
  return quad;
}

HWY_INLINE void SkipRows(Block& block, int rows) {
  block.sums += rows * block.stride;
  block.pixels.begin += rows;
  if (block.by.pixel_scales) block.by.pixel_scales += rows;
}

HWY_NOINLINE void FinishAnyRows(Block block, const Destination to) {
  for (; block.pixels.size() > 0; SkipRows(block, 4)) {
    const QuadWriter<false> writer(to, block.pixels.begin, block.pixels.size());
    ForEachVector(block.channels.size(), [&](int offset, auto access) LY_INLINE_LAMBDA {
      writer.Write(LoadSums(block, offset, access), block.channels.begin + offset, access);
    });
  }
}

// Leaves the rows after the last four. Unless the curve is kAny, there is a vector of channels.
template <Curve kCurve, Storage... kOut>
HWY_NOINLINE void FinishQuads(Block block, const Destination to) {
  const int count = block.channels.size();
  if (kCurve != Curve::kAny) HWY_ASSUME(count >= kLanes);
  QuadWriter<true, kCurve, kOut...> writer(to, block.pixels.begin);
  for (; block.pixels.size() >= 4; SkipRows(block, 4), writer.Advance()) {
    ForEachVector(count, [&](int offset, auto access) LY_INLINE_LAMBDA {
      writer.Write(LoadSums(block, offset, access), block.channels.begin + offset, access);
    });
  }
}

using Finisher = void (*)(Block, Destination);

// Rare curves are left to the general loop.
template <Storage kOut>
Finisher FinisherFor(Curve curve) {
  if (curve == Curve::kNone) return FinishQuads<Curve::kNone, kOut>;
  if (curve == Curve::kRelu) return FinishQuads<Curve::kRelu, kOut>;
  if (curve == Curve::kSilu) return FinishQuads<Curve::kSilu, kOut>;
  if constexpr (kOut == Storage::kFloat) {
    if (curve == Curve::kHardSwish) return FinishQuads<Curve::kHardSwish, kOut>;
  }
  if constexpr (kHasRoughActivations) {
    if (curve == Curve::kRoughSilu) return FinishQuads<Curve::kRoughSilu, kOut>;
    if (curve == Curve::kRoughGelu) return FinishQuads<Curve::kRoughGelu, kOut>;
  }
  return FinishQuads<Curve::kAny>;
}

}  // namespace

void FinishRows(const float* sums, int64_t stride, Range pixels, Range channels,
                const Destination& to, const Rescaling& rescaling) {
  Block block = {sums, stride, pixels, channels, rescaling};
  if (to.addend_repeats == 1 && pixels.size() >= 4) {
    const Finisher finish =
        channels.size() < kLanes            ? FinishQuads<Curve::kAny>
        : to.out.storage == Storage::kFloat ? FinisherFor<Storage::kFloat>(to.curve)
        : to.out.storage == Storage::kBf16  ? FinisherFor<Storage::kBf16>(to.curve)
                                            : FinisherFor<Storage::kByte>(to.curve);
    finish(block, to);
    SkipRows(block, pixels.size() / 4 * 4);
  }
  if (block.pixels.size() > 0) FinishAnyRows(block, to);
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
