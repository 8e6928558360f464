// Convolution in 16-bit floats or in integers. A band of input rows is staged once, with its
// padding, so that each row of the filter meets one run of words and no patches are gathered. A
// pointwise layer reads in place whatever is stored in its type already.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "kernels/conv/cpu/conv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/direct.cc"
#include "hwy/foreach_target.h"

#include "kernels/conv/cpu/depthwise-inl.h"
#include "kernels/conv/cpu/integer_layers-inl.h"
#include "kernels/gemm/gemm-inl.h"
#include "kernels/gemm/staging-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

// The most pixels that are multiplied and then finished together. Whole tiles of either kind.
constexpr int kLongestChunk = 96;
constexpr int kSumFloats = (kLongestChunk + 4) * kMaxPanelVectors * kLanes;

// A band of staged input takes a small part of the second-level cache.
constexpr int64_t kBandBytes = 96 << 10;
constexpr int64_t kLargeWeightBytes = 256 << 10;

using Sources = absl::InlinedVector<Source, 16>;

// Returns what each output's weights are divided by, which brings the largest to 1 / kFp16Terms.
// A vector of padding follows them.
std::vector<float> Fp16Scales(const ConvLayer& layer) {
  const std::span<const float> weights = layer.weights.floats();
  const size_t outputs = ConvShape(layer).out_channels, depth = weights.size() / outputs;
  std::vector<float> scales(outputs + kLanes, std::numeric_limits<float>::min());
  for (size_t i = 0; i < weights.size(); ++i)
    scales[i / depth] = std::max(scales[i / depth], std::abs(weights[i]) * kFp16Terms);
  return scales;
}

class Direct final : public Conv {
 public:
  // Without `integers.codes`, it computes in the microkernel's 16-bit floats.
  Direct(const Microkernel& microkernel, const ConvLayer* depthwise, const ConvLayer& layer,
         IntegerWeights integers)
      : microkernel_(microkernel),
        shape_(layer),
        finishing_(layer),
        per_word_(ValuesInWord(microkernel.words)),
        pixel_words_(DivideUp(shape_.in_channels, per_word_)),
        run_(shape_.groups == 1 && shape_.dilation == 1 ? shape_.width : 1),
        panels_(SplitIntoPanels(shape_)),
        integers_(std::move(integers)),
        bias_(layer.bias.floats().begin(), layer.bias.floats().end()) {
    if (depthwise) depthwise_.emplace(*depthwise);
    offsets_.push_back(0);
    for (const Panel& panel : panels_) {
      const int64_t depth = int64_t{shape_.taps()} / run_ * SourceDepth(panel);
      offsets_.push_back(offsets_.back() + (1 + depth) * panel.width);
    }
    memory_ = Tensor::Zeros(DType::kFloat32, {offsets_.back() + 2});  // See WeightOrder::kValues.
    if (in_fp16()) fp16_scales_ = Fp16Scales(layer);
    packed_ = memory_.floats().data();
    for (const Panel& panel : panels_) Pack(layer, panel);
    integers_.codes = nullptr;
  }

  std::string_view name() const override {
    return in_bf16() ? "bf16" : in_fp16() ? "fp16" : "int8";
  }

  NarrowMaps narrow_maps() const override {
    return {true, true, has_coding() && !depthwise_ ? &integers_.input : nullptr};
  }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    const Blocks blocks = shape_.pointwise() ? PixelBlocks(args.output, pool.threads())
                                             : RowBlocks(args.output, pool.threads());
    // Where there are too few blocks, threads also divide the output channels.
    const int panel_count = static_cast<int>(panels_.size());
    const Blocks parts(panel_count, 1, panel_count, PartsFor(blocks.count(), pool.threads()));
    const int64_t tasks = int64_t{blocks.count()} * parts.count();
    pool.ParallelFor(args.output.batch * tasks, [&](int64_t task) {
      const ScopedMicrokernel ready(microkernel_);
      const int image = static_cast<int>(task / tasks);
      const Range block = blocks[task % blocks.count()],
                  part = parts[task % tasks / blocks.count()];
      const std::span panels(&panels_[part.begin], part.size());
      shape_.pointwise() ? RunPixels(args, image, block, panels)
                         : RunBand(args, image, block, panels);
    });
  }

 private:
  bool in_bf16() const { return microkernel_.words == Words::kBf16Pair; }
  bool in_fp16() const { return microkernel_.words == Words::kFp16Pair; }
  bool in_halves() const { return in_bf16() || in_fp16(); }
  bool has_coding() const { return !in_halves() && !integers_.scales_pixels; }
  bool on_tiles() const { return microkernel_.granule > 1; }
  bool has_large_weights() const { return 4 * offsets_.back() > kLargeWeightBytes; }

  // Other groups' channels in these words meet weights of zero.
  Range WordsOf(const Panel& panel) const {
    return {panel.group * shape_.group_inputs() / per_word_,
            DivideUp((panel.group + 1) * shape_.group_inputs(), per_word_)};
  }

  // A source is `run_` taps of one row of the filter, and then weights of zero.
  int SourceDepth(const Panel& panel) const {
    return RoundUp(run_ * WordsOf(panel).size(), microkernel_.granule);
  }

  // What a panel's sums start from, and then its weights as [source][word][width].
  float* Packed(const Panel& panel) const { return packed_ + offsets_[&panel - panels_.data()]; }

  // Returns the index of one value among a panel's weights.
  int64_t PlaceOf(int64_t word, int value, int column, int width) const {
    if (microkernel_.order == WeightOrder::kValues)
      return (word * per_word_ + value) * width + column;
    const int together = microkernel_.order == WeightOrder::kWordPairs ? 2 : 1;
    return ((word - word % together) * width + column * together + word % together) * per_word_ +
           value;
  }

  void Pack(const ConvLayer& layer, const Panel& panel) {
    const int inputs = shape_.group_inputs(), taps = shape_.taps();
    const int64_t depth = int64_t{inputs} * taps;
    const Range words = WordsOf(panel);
    float* const starts = Packed(panel);
    void* const weights = starts + panel.width;
    const float* const values = in_halves() ? layer.weights.floats().data() : nullptr;
    if (in_halves()) std::copy_n(&bias_[panel.first_channel], panel.channels, starts);
    const int64_t column_step = PlaceOf(0, 0, 1, panel.width);
    for (int tap = 0; tap < taps; ++tap) {
      for (int i = 0; i < inputs; ++i) {
        const int channel = panel.group * inputs + i;
        const int64_t word = tap / run_ * SourceDepth(panel) + tap % run_ * words.size() +
                             channel / per_word_ - words.begin;
        int64_t to = PlaceOf(word, channel % per_word_, 0, panel.width);
        int64_t from = panel.first_channel * depth + int64_t{i} * taps + tap;
        for (int c = 0; c < panel.channels; ++c, from += depth, to += column_step) {
          if (in_halves()) {
            static_cast<uint16_t*>(weights)[to] =
                in_bf16() ? BFloat16Bits(values[from])
                          : hwy::BitCastScalar<uint16_t>(hwy::F16FromF32(
                                values[from] / fp16_scales_[panel.first_channel + c]));
            continue;
          }
          const int8_t code = integers_.codes[from];
          if (per_word_ == 4) {
            static_cast<int8_t*>(weights)[to] = code;
          } else {
            static_cast<int16_t*>(weights)[to] = int16_t{code};
          }
          // Products are of bytes, and the layer wants those of levels.
          reinterpret_cast<int32_t*>(starts)[c] -=
              code * (integers_.input.zeros[channel] - microkernel_.byte_offset);
        }
      }
    }
  }

  // Each block reads all the weights, so large ones take longer blocks.
  Blocks PixelBlocks(const FeatureMap& out, int threads) const {
    const int unit = on_tiles() ? microkernel_.granule : 2 * kTileRows;
    const int longest = has_large_weights() ? 2 * kLongestChunk : ChunkPixels();
    return {out.pixels(), unit, longest, WaysFor(out.pixels(), threads)};
  }

  Blocks RowBlocks(const FeatureMap& out, int threads) const {
    const int64_t row_bytes = int64_t{4} * pixel_words_ * out.width * shape_.stride * shape_.stride;
    const int64_t bytes = has_large_weights() ? 3 * kBandBytes : kBandBytes;
    const int longest = static_cast<int>(std::max<int64_t>(shape_.height + 1, bytes / row_bytes));
    const int ways = WaysFor(out.pixels(), threads);
    // With several bands each, a thread that is held up loses some of them to the others.
    const int shared =
        has_large_weights() || ways == 1 ? longest : std::max(4, out.height / (4 * ways));
    return {out.height, 1, std::min(longest, shared), ways};
  }

  // Among how many threads the pixels are divided. A short block does not repay reading the
  // weights.
  int WaysFor(int pixels, int threads) const {
    const int least = has_large_weights() && std::ssize(panels_) >= threads ? 256 : 24;
    int ways = std::clamp(pixels / least, 1, threads);
    while (threads % ways != 0 && panels_.size() > 1) --ways;
    return ways;
  }

  static int PartsFor(int blocks, int threads) {
    return blocks >= 4 * threads ? 1 : threads / std::gcd(blocks, threads);
  }

  int ChunkPixels() const { return panels_[0].width <= 32 ? kLongestChunk : on_tiles() ? 64 : 48; }

  // Fills words with what a real zero is staged as.
  void Pad(float* words, int64_t count) const {
    const uint32_t zero = in_halves() ? 0 : integers_.input.zeros[0];
    std::fill_n(reinterpret_cast<uint32_t*>(words), count,
                zero * (per_word_ == 4 ? 0x01010101 : 0x00010001));
  }

  void Stage(const FeatureMap& map, int image, Range pixels, int channel, float* rows,
             int64_t row_words) const {
    StagePixels(map, image, pixels, integers_.input.From(channel),
                {microkernel_.words, reinterpret_cast<std::byte*>(rows) + channel * 4 / per_word_,
                 4 * row_words});
  }

  // The storage in which a map's values are the microkernel's words.
  std::optional<Storage> OwnStorage() const {
    if (in_bf16()) return Storage::kBf16;
    return per_word_ == 4 && has_coding() ? std::optional(Storage::kByte) : std::nullopt;
  }

  // Tiles would read past the end of a map.
  bool ReadsInPlace(const FeatureMap& map, int image) const {
    return !on_tiles() && map.storage == OwnStorage() && map.pixel_bytes() % 4 == 0 &&
           reinterpret_cast<uintptr_t>(map.Bytes(image, 0)) % 4 == 0;
  }

  void MultiplyChunk(const Panel& panel, std::span<const Source> sources, int64_t offset, int rows,
                     float* sums) const {
    microkernel_.multiply({.sources = sources,
                           .rows = rows,
                           .weights = Packed(panel) + panel.width,
                           .width = panel.width,
                           .bias = Packed(panel),
                           .out = sums,
                           .out_row_stride = panel.width,
                           .source_offset = offset,
                           .scales = in_fp16() ? &fp16_scales_[panel.first_channel] : nullptr});
  }

  void Finish(const Panel& panel, const float* sums, Range pixels, const float* pixel_scales,
              const Destination& to) const {
    const Range channels = {panel.first_channel, panel.first_channel + panel.channels};
    if (in_halves()) return FinishRows(sums, panel.width, pixels, channels, to);
    FinishRows(sums, panel.width, pixels, channels, to,
               {true, integers_.scales.data(), bias_.data(), pixel_scales});
  }

  // Gives the left-hand matrix of a pointwise layer, staging in `rows` what it must.
  Sources PixelSources(std::span<const FeatureMap> maps, int image, Range pixels, float* rows,
                       int64_t row_words) const {
    const bool in_words = shape_.groups == 1 && std::ranges::all_of(maps, [&](const auto& map) {
                            return map.channels % per_word_ == 0;
                          });
    Sources sources;
    int channel = 0;
    for (const FeatureMap& map : maps) {
      if (in_words && ReadsInPlace(map, image)) {
        sources.push_back({reinterpret_cast<const float*>(map.Bytes(image, pixels.begin)),
                           map.pixel_bytes() / 4, map.channels / per_word_});
      } else {
        Stage(map, image, pixels, channel, rows, row_words);
        if (in_words && !on_tiles())
          sources.push_back({rows + channel / per_word_, row_words, map.channels / per_word_});
      }
      channel += map.channels;
    }
    return sources;
  }

  void RunPixels(const ConvArgs& args, int image, Range pixels,
                 std::span<const Panel> panels) const {
    const int channels = shape_.in_channels, granule = microkernel_.granule;
    // Rows a power of two apart would crowd into a few cache sets.
    const int64_t row_words = RoundUp(pixel_words_ + granule - 1, 16) | 16;
    const int64_t rows = RoundUp(pixels.size(), 16), pixel_floats = RoundUp(channels, 16);
    float* const sums = ThreadScratch(kSumFloats + rows * (row_words + 1) +
                                      (depthwise_ ? rows + 1 : 1) * pixel_floats);
    float *const staged = sums + kSumFloats, *const scales = staged + rows * row_words,
                 *const one_pixel = scales + rows, *const filtered = one_pixel + pixel_floats;
    // Weights of zero would not cancel a NaN that was left here.
    for (int row = 0; in_halves() && channels % (2 * granule) != 0 && row < pixels.size(); ++row)
      Pad(staged + row * row_words + channels / 2, SourceDepth(panels[0]) - channels / 2);

    std::span<const FeatureMap> maps = args.inputs;
    int map_image = image;
    Range map_pixels = pixels;
    FeatureMap between;
    if (depthwise_) {
      const Storage storage = in_bf16()      ? Storage::kBf16
                              : has_coding() ? Storage::kByte
                                             : Storage::kFloat;
      between = {filtered,     1, 1,       pixels.size(),          channels,
                 pixel_floats, 0, storage, integers_.input.From(0)};
      depthwise_->Apply(args.inputs[0], image, args.output.width, pixels,
                        Destination(between, pixels.begin, depthwise_->finishing));
      maps = {&between, 1};
      map_image = 0;
      map_pixels = {0, pixels.size()};
    }
    Sources sources;
    if (integers_.scales_pixels) {
      StageScaledPixels(maps, map_image, map_pixels, integers_.input.factors.data(),
                        {microkernel_.words, reinterpret_cast<std::byte*>(staged), 4 * row_words},
                        scales, one_pixel);
    } else {
      sources = PixelSources(maps, map_image, map_pixels, staged, row_words);
    }

    const Destination to(args, image, finishing_);
    const Blocks chunks(pixels.size(), on_tiles() ? 2 * granule : 2 * kTileRows, ChunkPixels(), 1);
    for (const Panel& panel : panels) {
      Sources chunk_sources = sources;
      if (sources.empty())
        chunk_sources = {{staged + WordsOf(panel).begin, row_words, SourceDepth(panel)}};
      for (int i = 0; i < chunks.count(); ++i) {
        const auto [begin, end] = chunks[i];
        MultiplyChunk(panel, chunk_sources, 0, end - begin, sums);
        Finish(panel, sums, {pixels.begin + begin, pixels.begin + end},
               integers_.scales_pixels ? scales + begin : nullptr, to);
        for (Source& source : chunk_sources) source.data += (end - begin) * source.row_stride;
      }
    }
  }

  // The extent of padded input that `outputs` outputs read along one axis.
  int Reach(int outputs, int taps) const {
    return (outputs - 1) * shape_.stride + (taps - 1) * shape_.dilation + 1;
  }

  // Staged rows are sorted by their remainder after division by the stride. Each output row then
  // begins one staged row after the last, so that a tile can run on from one into the next.
  struct Band {
    int phases, phase_rows, width;
    int64_t row_words;

    int64_t words() const { return int64_t{phases} * phase_rows * row_words; }
  };

  Band BandFor(const ConvArgs& args, int rows) const {
    const int width = RoundUp(
        std::max(Reach(args.output.width, shape_.width), shape_.padding + args.inputs[0].width),
        shape_.stride);
    return {std::min(shape_.stride, Reach(1, shape_.height)),
            DivideUp(Reach(rows, shape_.height), shape_.stride), width,
            int64_t{width} * pixel_words_};
  }

  void StageBand(const ConvArgs& args, int image, Range rows, const Band& band, float* to) const {
    const FeatureMap& in = args.inputs[0];
    const int64_t left = int64_t{shape_.padding} * pixel_words_,
                  right = left + int64_t{in.width} * pixel_words_;
    const int top = rows.begin * shape_.stride - shape_.padding;
    const int bottom = std::min(in.height, top + Reach(rows.size(), shape_.height));
    const bool has_gaps = in_halves() && shape_.in_channels % 2 != 0;  // They might hold NaN.
    for (int i = 0; i < band.phases * band.phase_rows; ++i, to += band.row_words) {
      const int y = top + i % band.phase_rows * shape_.stride + i / band.phase_rows;
      const bool inside = y >= 0 && y < bottom;
      Pad(to, inside && !has_gaps ? left : right);
      Pad(to + right, band.row_words - right);
      for (int channel = 0; const FeatureMap& map : args.inputs) {
        if (inside)
          Stage(map, image, {y * in.width, (y + 1) * in.width}, channel, to + left, pixel_words_);
        channel += map.channels;
      }
    }
    Pad(to, microkernel_.granule);
  }

  Sources BandSources(const Panel& panel, const Band& band, const float* staged) const {
    Sources sources;
    for (int r = 0; r < shape_.height; ++r) {
      const int y = r * shape_.dilation;
      const float* row =
          staged + (y % shape_.stride * band.phase_rows + y / shape_.stride) * band.row_words;
      for (int c = 0; c < shape_.width; c += run_) {
        sources.push_back({row + c * shape_.dilation * pixel_words_ + WordsOf(panel).begin,
                           int64_t{shape_.stride} * pixel_words_, SourceDepth(panel)});
      }
    }
    return sources;
  }

  void RunBand(const ConvArgs& args, int image, Range rows, std::span<const Panel> panels) const {
    const Band band = BandFor(args, rows.size());
    const int width = args.output.width, granule = microkernel_.granule;
    const int64_t step = int64_t{shape_.stride} * pixel_words_;
    float* const sums = ThreadScratch(kSumFloats + band.words() + granule * (step + 1));
    float* const staged = sums + kSumFloats;
    StageBand(args, image, rows, band, staged);

    // A place counts output pixels as if each row went on through the padding, to `pitch` of them.
    // Tiles take the band as one line of places, and registers take each row as one.
    const int pitch = band.width / shape_.stride;
    const int lines = on_tiles() ? 1 : rows.size();
    const Blocks chunks((rows.size() - lines) * pitch + width,
                        on_tiles() ? 2 * granule : 2 * kTileRows, ChunkPixels(), 1);
    const Destination to(args, image, finishing_);
    for (const Panel& panel : panels) {
      const Sources sources = BandSources(panel, band, staged);
      for (int line = 0; line < lines; ++line) {
        for (int i = 0; i < chunks.count(); ++i) {
          const Range places = {line * pitch + chunks[i].begin, line * pitch + chunks[i].end};
          MultiplyChunk(panel, sources, places.begin * step, places.size(), sums);
          for (int y = places.begin / pitch; y * pitch < places.end; ++y) {
            const int begin = std::max(places.begin, y * pitch),
                      end = std::min(places.end, y * pitch + width),
                      shift = (rows.begin + y) * width - y * pitch;
            Finish(panel, sums + (begin - places.begin) * panel.width, {begin + shift, end + shift},
                   nullptr, to);
          }
        }
      }
    }
  }

  const Microkernel& microkernel_;
  std::optional<DepthwiseFilter> depthwise_;
  ConvShape shape_;
  Finishing finishing_;
  int per_word_, pixel_words_;
  int run_;  // The taps whose inputs lie side by side.
  std::vector<Panel> panels_;
  IntegerWeights integers_;
  std::vector<float> bias_, fp16_scales_;
  std::vector<int64_t> offsets_;  // Where each panel starts in `packed_`, and where all end.
  Tensor memory_;
  float* packed_;
};

}  // namespace

std::unique_ptr<Conv> MakeIntegerDirect(const ConvLayer* depthwise, const ConvLayer& layer,
                                        IntegerWeights weights) {
  return std::make_unique<Direct>(MicrokernelForBytes(), depthwise, layer, std::move(weights));
}

std::unique_ptr<Conv> MakeBf16Direct(const ConvLayer* depthwise, const ConvLayer& layer) {
  return std::make_unique<Direct>(*MicrokernelForHalves(), depthwise, layer, IntegerWeights{});
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(MakeBf16Direct);

std::unique_ptr<Conv> Bf16Conv(const ConvLayer* depthwise, const ConvLayer& layer) {
  return HWY_DYNAMIC_DISPATCH(MakeBf16Direct)(depthwise, layer);
}

}  // namespace libreyolo::kernels
#endif
