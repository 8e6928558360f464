#include <algorithm>

#include "kernels/conv/cpu/conv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/depthwise.cc"
#include "hwy/foreach_target.h"

#include "kernels/conv/cpu/depthwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// The input under some neighbouring outputs, without the rows that lie in the padding.
template <Storage kFrom>
struct Window {
  const std::byte* rows;  // Column 0 of the first row.
  const float* taps;      // The weights of that row.
  int row_count, left, width, channels;
  int64_t row_stride, pixel_stride;  // In bytes.

  template <bool kNearEdge, class Access>
  HWY_INLINE Vector Load(const std::byte* row, int column, Access access) const {
    const int x = left + column;
    if (kNearEdge && static_cast<unsigned>(x) >= static_cast<unsigned>(width)) return Splat(0);
    return LoadValues<kFrom>(row + x * pixel_stride, 0, access);
  }
};

// For a known width and stride, loading each input once for all the outputs that use it.
template <int kWidth, int kStride, bool kNearEdge, int kQuads, Storage kFrom, class Access>
HWY_INLINE void SumKnownShape(const Window<kFrom>& window, int channel, Access access,
                              Quad (&sums)[kQuads]) {
  constexpr int kOutputs = 4 * kQuads;
  const std::byte* row = window.rows + channel * SizeOf(kFrom);
  const float* taps = window.taps + channel;
  for (int r = 0; r < window.row_count; ++r, row += window.row_stride) {
    Vector weights[kWidth];
    LY_UNROLL for (Vector& weight : weights) {
      weight = access.Load(taps);
      taps += window.channels;
    }
    LY_UNROLL for (int column = 0; column < (kOutputs - 1) * kStride + kWidth; ++column) {
      const Vector value = InRegister(window.template Load<kNearEdge>(row, column, access));
      LY_UNROLL for (int i = 0; i < kOutputs; ++i) {
        const int tap = column - i * kStride;
        Vector& sum = sums[i / 4][i % 4];
        if (tap >= 0 && tap < kWidth) sum = hn::MulAdd(value, weights[tap], sum);
      }
    }
  }
}

template <Storage kFrom, class Access>
HWY_INLINE void SumAnyShape(const Window<kFrom>& window, const ConvShape& shape, int channel,
                            Access access, Quad& sums) {
  const std::byte* row = window.rows + channel * SizeOf(kFrom);
  const float* taps = window.taps + channel;
  for (int r = 0; r < window.row_count; ++r, row += window.row_stride) {
    for (int tap = 0; tap < shape.width; ++tap, taps += window.channels) {
      const Vector weight = access.Load(taps);
      LY_UNROLL for (int i = 0; i < 4; ++i) {
        const int column = i * shape.stride + tap * shape.dilation;
        sums[i] = hn::MulAdd(window.template Load<true>(row, column, access), weight, sums[i]);
      }
    }
  }
}

// Computes `count` times eight outputs that read no padding. Four would not hide the latency of a
// multiplication.
template <int kWidth, int kStride, Storage kFrom>
HWY_NOINLINE void FilterInside(Window<kFrom> window, const float* bias, int pixel, int count,
                               const Destination to) {
  for (QuadWriter<true> writer(to, pixel); count > 0; --count, window.left += 8 * kStride) {
    QuadWriter<true> second = writer;
    second.Advance();
    ForEachVector(window.channels, [&](int channel, auto access) LY_INLINE_LAMBDA {
      const Vector start = access.Load(bias + channel);
      Quad sums[] = {{start, start, start, start}, {start, start, start, start}};
      SumKnownShape<kWidth, kStride, false>(window, channel, access, sums);
      writer.Write(sums[0], channel, access);
      second.Write(sums[1], channel, access);
    });
    writer.Advance();
    writer.Advance();
  }
}

// kWidth and kStride are the filter's, or 0 for any filter.
template <int kWidth, int kStride, Storage kFrom>
HWY_NOINLINE void FilterRow(const DepthwiseFilter& filter, const FeatureMap& input, int image,
                            int y, Range columns, int row_start, const Destination to) {
  const ConvShape& shape = filter.shape;
  const int top = y * shape.row_stride - shape.row_padding;
  int first = 0, last = shape.height;
  while (first < last && top + first * shape.dilation < 0) ++first;
  while (first < last && top + (last - 1) * shape.dilation >= input.height) --last;
  const float* const bias = filter.weights;
  Window<kFrom> window = {
      .rows = input.Bytes(image, first < last ? (top + first * shape.dilation) * input.width : 0),
      .taps = bias + (1 + first * shape.width) * input.channels,
      .row_count = last - first,
      .width = input.width,
      .channels = input.channels,
      .row_stride = input.pixel_bytes() * input.width * shape.dilation,
      .pixel_stride = input.pixel_bytes()};
  for (int x = columns.begin; x < columns.end;) {
    window.left = x * shape.stride - shape.padding;
    if constexpr (kWidth > 0) {
      const int inside =
          std::min(columns.end - x, (window.width - window.left - kWidth + kStride) / kStride) / 8;
      if (inside > 0 && window.left >= 0 && to.addend_repeats == 1) {
        FilterInside<kWidth, kStride>(window, bias, row_start + x, inside, to);
        x += 8 * inside;
        continue;
      }
    }
    const QuadWriter<false> writer(to, row_start + x, columns.end - x);
    ForEachVector(window.channels, [&](int channel, auto access) LY_INLINE_LAMBDA {
      const Vector start = access.Load(bias + channel);
      Quad sums[] = {{start, start, start, start}};
      if constexpr (kWidth == 0) {
        SumAnyShape(window, shape, channel, access, sums[0]);
      } else {
        SumKnownShape<kWidth, kStride, true>(window, channel, access, sums);
      }
      writer.Write(sums[0], channel, access);
    });
    x += 4;
  }
}

template <Storage kFrom>
auto* RowFilterFor(const ConvShape& shape) {
  const int width = shape.dilation == 1 ? shape.width : 0;
  if (width == 3 && shape.stride == 1) return FilterRow<3, 1, kFrom>;
  if (width == 3 && shape.stride == 2) return FilterRow<3, 2, kFrom>;
  if (width == 5 && shape.stride == 1) return FilterRow<5, 1, kFrom>;
  return FilterRow<0, 0, kFrom>;
}

class Depthwise final : public Conv {
 public:
  explicit Depthwise(const ConvLayer& layer) : filter_(layer) {}

  std::string_view name() const override { return "depthwise"; }

  NarrowMaps narrow_maps() const override { return {.writes = true, .reads_bf16 = true}; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    const FeatureMap& out = args.output;
    const Blocks blocks(out.pixels(), out.width, DivideUp(8192, out.channels), pool.threads());
    pool.ParallelFor(int64_t{out.batch} * blocks.count(), [&](int64_t task) {
      const int image = static_cast<int>(task / blocks.count());
      filter_.Apply(args.inputs[0], image, out.width, blocks[task % blocks.count()],
                    Destination(args, image, filter_.finishing));
    });
  }

 private:
  DepthwiseFilter filter_;
};

}  // namespace

DepthwiseFilter::DepthwiseFilter(const ConvLayer& layer)
    : shape(layer),
      finishing(layer),
      memory(Tensor::Uninitialized(DType::kFloat32, {1 + shape.taps(), shape.out_channels})),
      weights(memory.floats().data()) {
  const std::span<const float> source = layer.weights.floats();
  float* packed = std::ranges::copy(layer.bias.floats(), memory.floats().data()).out;
  for (int tap = 0; tap < shape.taps(); ++tap) {
    for (int c = 0; c < shape.out_channels; ++c) *packed++ = source[c * shape.taps() + tap];
  }
}

void DepthwiseFilter::Apply(const FeatureMap& input, int image, int out_width, Range pixels,
                            const Destination& to) const {
  auto* const filter_row = input.storage == Storage::kBf16 ? RowFilterFor<Storage::kBf16>(shape)
                                                           : RowFilterFor<Storage::kFloat>(shape);
  for (int y = pixels.begin / out_width; y * out_width < pixels.end; ++y) {
    const int start = y * out_width;
    const Range columns = {std::max(pixels.begin - start, 0),
                           std::min(pixels.end - start, out_width)};
    filter_row(*this, input, image, y, columns, start, to);
  }
}

std::unique_ptr<Conv> MakeDepthwise(const ConvLayer& layer) {
  return std::make_unique<Depthwise>(layer);
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(MakeDepthwise);

std::unique_ptr<Conv> DepthwiseConv(const ConvLayer& layer) {
  return HWY_DYNAMIC_DISPATCH(MakeDepthwise)(layer);
}

}  // namespace libreyolo::kernels
#endif
