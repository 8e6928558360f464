#include "kernels/resample/cpu/resample.h"

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resample/cpu/resample.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE void Mix(const float* a, const float* b, float share, int count, float* out) {
  ForEachVector(count, [&](int i, auto access) LY_INLINE_LAMBDA {
    const Vector first = access.Load(a + i);
    access.Store(hn::MulAdd(hn::Sub(access.Load(b + i), first), Splat(share), first), out + i);
  });
}

// Mixes two input rows into one, and then neighbours in that.
HWY_NOINLINE void InterpolateRows(const ResampleArgs args, int image, Range rows) {
  const FeatureMap &in = args.input, &out = args.output;
  const int64_t channels = in.channels;
  float* const row = ThreadScratch(in.width * channels);
  thread_local std::vector<Between> kept;
  std::vector<Between>& columns = kept;
  columns.resize(out.width);
  for (int x = 0; x < out.width; ++x) columns[x] = Locate(args.kind, x, in.width, out.width);
  for (int y = rows.begin; y < rows.end; ++y) {
    const Between down = Locate(args.kind, y, in.height, out.height);
    for (int x = 0; x < in.width; ++x)
      Mix(in.Pixel(image, down.first, x), in.Pixel(image, down.second, x), down.share, in.channels,
          row + x * channels);
    for (int x = 0; x < out.width; ++x) {
      const Between across = columns[x];
      Mix(row + across.first * channels, row + across.second * channels, across.share, in.channels,
          out.Pixel(image, y, x));
    }
  }
}

// Each row is summed apart, which keeps the sums short.
HWY_NOINLINE void AverageChannels(const ResampleArgs args, int image, Range channels) {
  const FeatureMap &in = args.input, &out = args.output;
  const int rows = in.height / out.height, columns = in.width / out.width, count = channels.size();
  const Vector share = Splat(1 / static_cast<float>(rows * columns));
  for (int pixel = 0; pixel < out.pixels(); ++pixel) {
    const int top = pixel / out.width, left = pixel % out.width;
    ForEachVector(count, [&](int i, auto access) LY_INLINE_LAMBDA {
      Vector total = Splat(0);
      for (int y = top; y < top + rows; ++y) {
        Vector sum = Splat(0);
        for (int x = left; x < left + columns; ++x)
          sum = hn::Add(sum, access.Load(in.Pixel(image, y, x) + channels.begin + i));
        total = hn::Add(total, sum);
      }
      access.Store(hn::Mul(total, share), out.Pixel(image, pixel) + channels.begin + i);
    });
  }
}

}  // namespace

void ResampleAll(const ResampleArgs& args, ThreadPool& pool) {
  const bool mean = args.kind == Resampling::kMean;
  const Blocks blocks = mean ? Blocks(args.input.channels, 16, 1024, pool.threads())
                             : Blocks(args.output.height, 1, 16, pool.threads());
  pool.ParallelFor(int64_t{args.output.batch} * blocks.count(), [&](int64_t task) {
    (mean ? AverageChannels : InterpolateRows)(args, static_cast<int>(task / blocks.count()),
                                               blocks[task % blocks.count()]);
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(ResampleAll);

void VectorResample(const ResampleArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(ResampleAll)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
