// Convolution in integers. A block of input rows is rounded once into a padded copy, in which each
// row of the filter meets one run of codes, so no patches are gathered.
#include <algorithm>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "kernels/quant/execute/cpu/execute.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/execute/cpu/int8.cc"
#include "hwy/foreach_target.h"

#include "kernels/conv/cpu/depthwise-inl.h"
#include "kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> kInts;
constexpr int kChunk = 48;  // Pixels that are multiplied and finished together.

// Writes `count` pixels of `channels`: as bytes the code plus 128, and else the code less the zero
// point.
template <class T>
HWY_NOINLINE void Quantize(const quant::Quantizer& q, const float* from, int64_t from_stride,
                           int channels, int count, T* to, int64_t to_stride) {
  const hn::Rebind<T, Floats> narrow;
  const Vector inverse = Splat(1 / q.scale), low = Splat(-128 - q.zero_point),
               high = Splat(127 - q.zero_point);
  const auto offset = hn::Set(kInts, static_cast<int>(q.zero_point) + 128);
  const auto round = [&](Vector x) LY_INLINE_LAMBDA {
    const auto level = hn::NearestInt(hn::Clamp(hn::Mul(x, inverse), low, high));
    if constexpr (sizeof(T) == 1) {
      return hn::TruncateTo(narrow,
                            hn::BitCast(hn::RebindToUnsigned<Floats>(), hn::Add(level, offset)));
    } else if constexpr (sizeof(T) == 2) {
      return hn::DemoteTo(narrow, level);
    } else {
      return hn::ConvertTo(narrow, level);
    }
  };
  for (; count > 0; --count, from += from_stride, to += to_stride) {
    int i = 0;
    for (; i + kLanes <= channels; i += kLanes)
      hn::StoreU(round(hn::LoadU(kFloats, from + i)), narrow, to + i);
    if (i < channels)
      hn::StoreN(round(hn::LoadN(kFloats, from + i, channels - i)), narrow, to + i, channels - i);
  }
}

// Turns int32 or float sums into floats in their place.
template <bool kIntegers>
HWY_INLINE void Rescale(float* sums, int rows, int width, const float* scales, const float* bias) {
  for (int i = 0; i < width; i += kLanes) {
    const Vector scale = hn::LoadU(kFloats, scales + i), start = hn::LoadU(kFloats, bias + i);
    for (float *sum = sums + i, *end = sums + int64_t{rows} * width; sum < end; sum += width) {
      const Vector raw = hn::LoadU(kFloats, sum);
      hn::StoreU(
          hn::Add(hn::Mul(kIntegers ? hn::ConvertTo(kFloats, hn::BitCast(kInts, raw)) : raw, scale),
                  start),
          kFloats, sum);
    }
  }
}

// What both kinds of layer keep.
struct Int8Base : Conv {
  Int8Base(const Int8Layer& int8, const quant::PackedWeight& weights)
      : shape(int8.layer),
        response(int8.layer.response),
        input(int8.input),
        scales(shape.out_channels + kLanes),
        bias(scales.size()) {
    for (int c = 0; c < shape.out_channels; ++c) {
      scales[c] = weights.scales.floats()[c] * input.scale;
      bias[c] = int8.layer.bias.floats()[c];
    }
  }

  // The extent of padded input that `outputs` outputs read along one axis.
  int Reach(int outputs, int taps) const {
    return (outputs - 1) * shape.stride + (taps - 1) * shape.dilation + 1;
  }

  template <class Work>
  void ForEachBand(const ConvArgs& args, int pixel_bytes, ThreadPool& pool, Work work) const {
    const FeatureMap& out = args.output;
    const Blocks bands(
        out.height, 1,
        std::max(8, (96 << 10) / (Reach(out.width, shape.width) * pixel_bytes * shape.stride)),
        pool.threads());
    pool.ParallelFor(int64_t{out.batch} * bands.count(), [&](int64_t task) {
      work(static_cast<int>(task / bands.count()), bands[task % bands.count()]);
    });
  }

  ConvShape shape;
  Response response;
  quant::Quantizer input;
  std::vector<float> scales, bias;
};

// Its sums are small enough for floats to hold them exactly.
class Int8Depthwise final : public Int8Base {
 public:
  Int8Depthwise(const Int8Layer& int8, const quant::PackedWeight& weights)
      : Int8Base(int8, weights), filter_(WithCodes(int8.layer, weights)) {}

  std::string_view name() const override { return "int8"; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    const FeatureMap &in = args.inputs[0], &out = args.output;
    const int width = RoundUp(out.channels, kLanes);
    ForEachBand(args, 4 * in.channels, pool, [&](int image, Range rows) {
      const int top = std::clamp(rows.begin * shape.stride - shape.padding, 0, in.height);
      const int bottom =
          std::clamp(rows.begin * shape.stride - shape.padding + Reach(rows.size(), shape.height),
                     top, in.height);
      const int64_t row_floats = int64_t{in.width} * in.channels;
      float* const sums = ThreadScratch(kChunk * width + (bottom - top + 1) * row_floats);
      float* const levels = sums + kChunk * width;
      Quantize(input, in.Pixel(image, top, 0), in.pixel_stride, in.channels,
               (bottom - top) * in.width, levels, in.channels);
      const FeatureMap rounded = {
          levels - top * row_floats, 1, in.height, in.width, in.channels, in.channels};
      for (int first = rows.begin * out.width; first < rows.end * out.width; first += kChunk) {
        const Range pixels = {first, std::min(first + kChunk, rows.end * out.width)};
        filter_.Apply(rounded, 0, out.width, pixels, Destination(sums, width, first, {}));
        Rescale<false>(sums, pixels.size(), width, scales.data(), bias.data());
        FinishRows(sums, width, pixels, {0, out.channels}, Destination(args, image, response));
      }
    });
  }

 private:
  static ConvLayer WithCodes(ConvLayer layer, const quant::PackedWeight& weights) {
    layer.weights = Tensor::Uninitialized(DType::kFloat32, weights.shape);
    layer.bias = Tensor::Zeros(DType::kFloat32, layer.bias.shape());
    std::copy_n(reinterpret_cast<const int8_t*>(weights.codes.bytes().data()), weights.codes.size(),
                layer.weights.floats().data());
    return layer;
  }

  DepthwiseFilter filter_;
};

// T is uint8_t or int16_t.
template <class T>
class Int8Gemm final : public Int8Base {
 public:
  Int8Gemm(const Int8Layer& int8, const quant::PackedWeight& weights)
      : Int8Base(int8, weights),
        reads_bytes_(int8.reads_bytes),
        writes_bytes_(int8.writes_bytes),
        pixel_words_(DivideUp(shape.in_channels, kPerWord)),
        panels_(SplitIntoPanels(shape)) {
    const auto* codes = reinterpret_cast<const int8_t*>(weights.codes.bytes().data());
    const int inputs = shape.group_inputs(), taps = shape.taps();
    for (const Panel& panel : panels_) {
      const Range words = WordsOf(panel);
      packed_.push_back(Tensor::Zeros(DType::kFloat32, {1 + taps * words.size(), panel.width}));
      auto* const starts =
          reinterpret_cast<int32_t*>(memory_.emplace_back(packed_.back().floats().data()));
      auto* const to = reinterpret_cast<std::make_signed_t<T>*>(starts + panel.width);
      for (int64_t c = 0; c < panel.channels; ++c) {
        const int8_t* code = codes + (panel.first_channel + c) * inputs * taps;
        for (int i = panel.group * inputs; i < (panel.group + 1) * inputs; ++i) {
          for (int64_t tap = 0; tap < taps; ++tap, ++code) {
            to[((tap * words.size() + i / kPerWord - words.begin) * panel.width + c) * kPerWord +
               i % kPerWord] = *code;
            starts[c] -= *code * Zero();
          }
        }
      }
    }
  }

  std::string_view name() const override { return "int8"; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    if (!shape.pointwise())
      return ForEachBand(args, 4 * pixel_words_, pool,
                         [&](int image, Range rows) { RunBand(args, image, rows); });
    const Blocks blocks(args.output.pixels(), 2 * kTileRows, kChunk, pool.threads());
    pool.ParallelFor(int64_t{args.output.batch} * blocks.count(), [&](int64_t task) {
      const int image = static_cast<int>(task / blocks.count());
      const Range pixels = blocks[task % blocks.count()];
      float* const scratch = ThreadScratch(kWorkFloats + int64_t{kChunk} * pixel_words_);
      Stage(args, image, pixels.begin, pixels.size(), scratch + kWorkFloats);
      for (const Panel& panel : panels_)
        RunChunk(args, image, pixels, panel, scratch + kWorkFloats, 0, scratch);
    });
  }

 private:
  static constexpr int kPerWord = 4 / sizeof(T),
                       kWorkFloats = 2 * kChunk * kMaxPanelVectors * kLanes;

  // How a real zero is staged.
  int Zero() const { return sizeof(T) == 1 ? static_cast<int>(input.zero_point) + 128 : 0; }

  // Other groups' channels in these words meet weights of zero.
  Range WordsOf(const Panel& panel) const {
    return {panel.group * shape.group_inputs() / kPerWord,
            DivideUp((panel.group + 1) * shape.group_inputs(), kPerWord)};
  }

  void Stage(const ConvArgs& args, int image, int64_t first, int count, float* words) const {
    T* to = reinterpret_cast<T*>(words);
    const int stride = pixel_words_ * kPerWord,
              shift = Zero() - static_cast<int>(input.zero_point) - 128;
    for (const FeatureMap& map : args.inputs) {
      if (!reads_bytes_)
        Quantize(input, map.Pixel(image, first), map.pixel_stride, map.channels, count, to, stride);
      for (int64_t i = 0; reads_bytes_ && i < count; ++i) {
        const auto* bytes = reinterpret_cast<const uint8_t*>(map.Pixel(image, first + i));
        if constexpr (sizeof(T) == 1) {
          std::memcpy(to + i * stride, bytes, map.channels);
        } else {
          std::transform(bytes, bytes + map.channels, to + i * stride,
                         [=](uint8_t code) { return static_cast<T>(code + shift); });
        }
      }
      to += map.channels;
    }
  }

  void RunBand(const ConvArgs& args, int image, Range rows) const {
    const FeatureMap &in = args.inputs[0], &out = args.output;
    const int height = Reach(rows.size(), shape.height),
              width = std::max(Reach(out.width, shape.width), shape.padding + in.width);
    const int64_t row_words = int64_t{width} * pixel_words_,
                  left = int64_t{shape.padding} * pixel_words_,
                  right = left + int64_t{in.width} * pixel_words_;
    float *const scratch = ThreadScratch(kWorkFloats + height * row_words), *const staged =
                                                                                scratch +
                                                                                kWorkFloats;
    for (int r = 0; r < height; ++r) {
      float* const row = staged + r * row_words;
      const int y = rows.begin * shape.stride - shape.padding + r;
      const bool inside = y >= 0 && y < in.height;
      std::memset(row, Zero(), sizeof(float) * (inside ? left : right));
      std::memset(row + right, Zero(), sizeof(float) * (row_words - right));
      if (inside) Stage(args, image, int64_t{y} * in.width, in.width, row + left);
    }
    for (const Panel& panel : panels_) {
      for (int y = rows.begin; y < rows.end; ++y) {
        for (int x = 0; x < out.width; x += kChunk) {
          const float* corner =
              staged + shape.stride * ((y - rows.begin) * row_words + int64_t{x} * pixel_words_);
          RunChunk(args, image,
                   {y * out.width + x, y * out.width + std::min(x + kChunk, out.width)}, panel,
                   corner, row_words, scratch);
        }
      }
    }
  }

  // `corner` is under the first tap of the first pixel.
  void RunChunk(const ConvArgs& args, int image, Range pixels, const Panel& panel,
                const float* corner, int64_t row_words, float* sums) const {
    const Range words = WordsOf(panel);
    const int run = shape.groups == 1 && shape.dilation == 1 ? shape.width : 1;
    absl::InlinedVector<Source, 9> sources;
    for (int r = 0; r < shape.height; ++r) {
      for (int c = 0; c < shape.width; c += run) {
        sources.push_back(
            {corner + shape.dilation * (r * row_words + int64_t{c} * pixel_words_) + words.begin,
             int64_t{shape.stride} * pixel_words_, run * words.size()});
      }
    }
    const float* const starts = memory_[&panel - panels_.data()];
    Multiply({.sources = sources,
              .rows = pixels.size(),
              .weights = starts + panel.width,
              .width = panel.width,
              .bias = starts,
              .out = sums,
              .out_row_stride = panel.width,
              .words = sizeof(T) == 1 ? Words::kByteQuad : Words::kInt16Pair});
    Rescale<true>(sums, pixels.size(), panel.width, &scales[panel.first_channel],
                  &bias[panel.first_channel]);
    Destination to(args, image, response);
    float* const floats = sums + kWorkFloats / 2;
    if (writes_bytes_) {
      to.out = floats - panel.first_channel;
      to.out_stride = panel.width;
      to.first_pixel = pixels.begin;
    }
    FinishRows(sums, panel.width, pixels,
               {panel.first_channel, panel.first_channel + panel.channels}, to);
    if (writes_bytes_) {
      Quantize(
          *writes_bytes_, floats, panel.width, panel.channels, pixels.size(),
          reinterpret_cast<uint8_t*>(args.output.Pixel(image, pixels.begin)) + panel.first_channel,
          4 * args.output.pixel_stride);
    }
  }

  bool reads_bytes_;
  std::optional<quant::Quantizer> writes_bytes_;
  int pixel_words_;
  std::vector<Panel> panels_;
  // By panel: what the sums start from, and then the weights as [tap][word][width].
  std::vector<Tensor> packed_;
  std::vector<float*> memory_;
};

}  // namespace

std::unique_ptr<Conv> MakeInt8(const Int8Layer& int8) {
  const quant::PackedWeight weights = quant::PackedWeight::Of(int8.layer.weights, {});
  const ConvShape shape(int8.layer);
  if (shape.depthwise() && shape.groups > 1) return std::make_unique<Int8Depthwise>(int8, weights);
#if HWY_TARGET == HWY_AVX3
  if (CanMultiply(Words::kByteQuad)) return std::make_unique<Int8Gemm<uint8_t>>(int8, weights);
#endif
  return std::make_unique<Int8Gemm<int16_t>>(int8, weights);
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(MakeInt8);

std::unique_ptr<Conv> Int8Conv(const Int8Layer& layer) {
  return HWY_DYNAMIC_DISPATCH(MakeInt8)(layer);
}

}  // namespace libreyolo::kernels
#endif
