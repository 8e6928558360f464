#include "kernels/expectation/cpu/expectation.h"

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/expectation/cpu/expectation.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// Each lane takes one run of bins, so that no sum crosses lanes.
HWY_NOINLINE void ExpectPixels(const ExpectationArgs args, int image, Range pixels) {
  const int channels = args.output.channels, bins = args.logits.channels / channels;
  const int runs = pixels.size() * channels, stride = RoundUp(runs, kLanes) | kLanes;
  float* const by_bin = ThreadScratch(int64_t{bins} * stride);
  float* to = by_bin;
  for (int pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    const float* from = args.logits.Pixel(image, pixel);
    for (int channel = 0; channel < channels; ++channel, ++to) {
      LY_UNROLL for (int64_t bin = 0; bin < bins; ++bin) to[bin * stride] = *from++;
    }
  }
  for (int run = 0; run < runs; run += kLanes) {
    const auto logit = [&](int64_t bin) LY_INLINE_LAMBDA {
      return hn::Load(kFloats, by_bin + bin * stride + run);
    };
    Vector largest = logit(0), total = Splat(0), moment = Splat(0);
    for (int bin = 1; bin < bins; ++bin) largest = hn::Max(largest, logit(bin));
    for (int bin = 0; bin < bins; ++bin) {
      const Vector weight = Exp(hn::Sub(logit(bin), largest));
      total = hn::Add(total, weight);
      moment = hn::MulAdd(weight, Splat(static_cast<float>(bin)), moment);
    }
    hn::Store(hn::Div(moment, total), kFloats, by_bin + run);
  }
  const float* from = by_bin;
  for (int pixel = pixels.begin; pixel < pixels.end; ++pixel, from += channels) {
    CopyFloats(from, channels, args.output.Pixel(image, pixel));
  }
}

}  // namespace

void ExpectAll(const ExpectationArgs& args, ThreadPool& pool) {
  const Blocks blocks(args.output.pixels(), 4, DivideUp(4096, args.logits.channels),
                      pool.threads());
  pool.ParallelFor(int64_t{args.output.batch} * blocks.count(), [&](int64_t task) {
    ExpectPixels(args, static_cast<int>(task / blocks.count()), blocks[task % blocks.count()]);
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(ExpectAll);

void VectorExpectation(const ExpectationArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(ExpectAll)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
