#include "kernels/pool/cpu/pool.h"

#include <algorithm>

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/cpu/pool.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// Combines `count` pixels that lie `step` apart. kCount is their number if known, else 0. The
// result is multiplied by `last` if it is a sum, and else is at least `last`.
template <Pooling kKind, int kCount>
HWY_INLINE void Combine(const float* from, int count, int64_t step, int channels, float last,
                        float* to) {
  ForEachVector(channels, [&](int channel, auto access) LY_INLINE_LAMBDA {
    Vector result = access.Load(from + channel);
    for (int i = 1; i < (kCount ? kCount : count); ++i) {
      const Vector next = access.Load(from + i * step + channel);
      result = kKind == Pooling::kMax ? hn::Max(result, next) : hn::Add(result, next);
    }
    access.Store(
        kKind == Pooling::kMax ? hn::Max(result, Splat(last)) : hn::Mul(result, Splat(last)),
        to + channel);
  });
}

template <Pooling kKind, int kCount>
HWY_NOINLINE void PoolRow(const PoolArgs args, int image, int y) {
  const FeatureMap &in = args.input, &out = args.output;
  const auto window = [&](int position, int limit) {
    const int start = position * args.stride - args.padding;
    return Range{std::max(start, 0), std::min(start + args.window, limit)};
  };
  const auto last = [&](int position, int limit) {
    if (kKind == Pooling::kAverage) return 1.0f / static_cast<float>(args.window);
    return args.trailing_zeros && position * args.stride - args.padding + args.window > limit
               ? 0
               : -INFINITY;
  };
  const int64_t channels = in.channels;
  float* const columns = ThreadScratch(in.width * channels);
  const Range rows = window(y, in.height);
  // Without gaps between its pixels, a row is one long pixel.
  const int run = in.pixel_stride == channels ? in.width : 1;
  for (int x = 0; x < in.width; x += run) {
    Combine<kKind, kCount>(in.Pixel(image, rows.begin, x), rows.size(), in.width * in.pixel_stride,
                           run * in.channels, last(y, in.height), columns + x * channels);
  }
  for (int x = 0; x < out.width; ++x) {
    const Range span = window(x, in.width);
    Combine<kKind, kCount>(columns + span.begin * channels, span.size(), channels, in.channels,
                           last(x, in.width), out.Pixel(image, y, x));
  }
}

}  // namespace

void PoolRows(const PoolArgs& args, ThreadPool& pool) {
  auto* pool_row = PoolRow<Pooling::kMax, 0>;
  if (args.kind == Pooling::kAverage) {
    const bool pairs = args.window == 2 && args.padding == 0 && !args.trailing_zeros;
    pool_row = pairs ? PoolRow<Pooling::kAverage, 2> : PoolRow<Pooling::kAverage, 0>;
  }
  const int height = args.output.height;
  pool.ParallelFor(int64_t{args.output.batch} * height, [&](int64_t row) {
    pool_row(args, static_cast<int>(row / height), static_cast<int>(row % height));
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(PoolRows);

void SeparablePool(const PoolArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(PoolRows)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
