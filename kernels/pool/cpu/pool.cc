#include "kernels/pool/cpu/pool.h"

#include <algorithm>

#include "kernels/common/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/cpu/pool.cc"
#include "hwy/foreach_target.h"

#include "kernels/common/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// Bytes are pooled as the numbers 0 to 255.
template <Storage kFrom, class Access>
HWY_INLINE Vector Load(const std::byte* from, int channel, Access access) {
  if constexpr (kFrom == Storage::kByte) {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, LoadLanes<uint8_t>(from, channel, access)));
  } else {
    return LoadValues<kFrom>(from, channel, access);
  }
}

// Combines `count` pixels that lie `step` bytes apart. kCount is their number if known, else 0. The
// result is multiplied by `last` if it is a sum, and else is at least `last`.
template <Pooling kKind, int kCount, Storage kFrom, class Store>
HWY_INLINE void CombineKnown(const void* first, int count, int64_t step, int channels, float last,
                             Store store) {
  const auto* const from = static_cast<const std::byte*>(first);
  ForEachVector(channels, [&](int channel, auto access) LY_INLINE_LAMBDA {
    Vector result = Load<kFrom>(from, channel, access);
    for (int i = 1; i < (kCount ? kCount : count); ++i) {
      const Vector next = Load<kFrom>(from + i * step, channel, access);
      result = kKind == Pooling::kMax ? hn::Max(result, next) : hn::Add(result, next);
    }
    store(kKind == Pooling::kMax ? hn::Max(Splat(last), result) : hn::Mul(result, Splat(last)),
          channel, access);
  });
}

template <Pooling kKind, Storage kFrom, class Store>
HWY_INLINE void Combine(const void* first, int count, int64_t step, int channels, float last,
                        Store store) {
  if (count == 2) return CombineKnown<kKind, 2, kFrom>(first, count, step, channels, last, store);
  if (count == 3) return CombineKnown<kKind, 3, kFrom>(first, count, step, channels, last, store);
  CombineKnown<kKind, 0, kFrom>(first, count, step, channels, last, store);
}

// The inputs along one axis that an output combines, and its `last`.
struct Span {
  Span(const PoolArgs& args, int position, int limit) {
    const int start = position * args.stride - args.padding;
    inputs = {std::max(start, 0), std::min(start + args.window, limit)};
    last = args.kind == Pooling::kAverage ? 1.0f / static_cast<float>(args.window)
           : args.trailing_zeros && start + args.window > limit ? 0
                                                                : -INFINITY;
  }

  Range inputs;
  float last;
};

template <Pooling kKind, Storage kFrom>
HWY_NOINLINE void PoolDown(const FeatureMap in, int image, Span rows, float* columns) {
  // Without gaps between its pixels, a row is one long pixel.
  const int run = in.pixel_stride == in.channels ? in.width : 1;
  for (int x = 0; x < in.width; x += run, columns += in.channels) {
    Combine<kKind, kFrom>(in.Bytes(image, rows.inputs.begin * in.width + x), rows.inputs.size(),
                          in.width * in.pixel_bytes(), run * in.channels, rows.last,
                          [&](Vector value, int i, auto access)
                              LY_INLINE_LAMBDA { access.Store(value, columns + i); });
  }
}

template <Pooling kKind, Storage kTo>
HWY_NOINLINE void PoolAcross(const PoolArgs args, int repeats, const float* columns,
                             std::byte* to) {
  const int64_t channels = args.input.channels;
  const bool passes_bytes = args.input.storage == Storage::kByte;
  for (int x = 0; x < args.output.width / repeats; ++x) {
    const Span span(args, x, args.input.width);
    for (int i = 0; i < repeats; ++i, to += args.output.pixel_bytes()) {
      Combine<kKind, Storage::kFloat>(
          columns + span.inputs.begin * channels, span.inputs.size(), sizeof(float) * channels,
          args.input.channels, span.last, [&](Vector value, int c, auto access) LY_INLINE_LAMBDA {
            if constexpr (kTo == Storage::kFloat) StoreLanes(value, to, c, access);
            if constexpr (kTo == Storage::kBf16) StoreBf16(value, to, c, access);
            if constexpr (kTo == Storage::kByte) {
              StoreBytes(passes_bytes ? hn::ConvertTo(kInts, value)
                                      : Coder(args.output.coding, c, access).Codes(value),
                         to, c, access);
            }
          });
    }
  }
}

template <Pooling kKind>
void PoolRow(const NarrowPoolArgs& narrow, int image, int y) {
  using enum Storage;
  constexpr std::array kDown = {PoolDown<kKind, kFloat>, PoolDown<kKind, kBf16>,
                                PoolDown<kKind, kByte>};
  constexpr std::array kAcross = {PoolAcross<kKind, kFloat>, PoolAcross<kKind, kBf16>,
                                  PoolAcross<kKind, kByte>};
  const FeatureMap &in = narrow.pool.input, &out = narrow.pool.output;
  float* const columns = ThreadScratch(int64_t{in.width} * in.channels);
  kDown[static_cast<int>(in.storage)](in, image, Span(narrow.pool, y / narrow.repeats, in.height),
                                      columns);
  kAcross[static_cast<int>(out.storage)](narrow.pool, narrow.repeats, columns,
                                         out.Bytes(image, int64_t{y} * out.width));
}

}  // namespace

void PoolRows(const NarrowPoolArgs& narrow, ThreadPool& pool) {
  const PoolArgs& args = narrow.pool;
  auto* const pool_row =
      args.kind == Pooling::kMax ? PoolRow<Pooling::kMax> : PoolRow<Pooling::kAverage>;
  const int height = args.output.height;
  pool.ParallelFor(int64_t{args.output.batch} * height, [&](int64_t row) {
    pool_row(narrow, static_cast<int>(row / height), static_cast<int>(row % height));
  });
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(PoolRows);

void SeparablePool(const PoolArgs& args, ThreadPool& pool) { SeparableNarrowPool({args}, pool); }

void SeparableNarrowPool(const NarrowPoolArgs& args, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(PoolRows)(args, pool);
}

}  // namespace libreyolo::kernels
#endif
