// Winograd's F(4x4, 3x3). Each 6x6 input tile and each filter is evaluated at 36 points, where the
// convolution is 36 matrix products, and a 4x4 output tile is interpolated from those.
//
// Along each axis the points are 0, +-a, +-b and infinity, with a = 1 / sqrt(2) and b = sqrt(2).
// Being nearer to 1 than the usual 1 and 2, they lose fewer bits.
#include <algorithm>
#include <numbers>

#include "kernels/common/work.h"
#include "kernels/conv/cpu/conv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/winograd.cc"
#include "hwy/foreach_target.h"

#include "kernels/conv/cpu/epilogue-inl.h"
#include "kernels/conv/cpu/integer_layers-inl.h"
#include "kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {
namespace {

constexpr int kPoints = 36;
constexpr float kB = std::numbers::sqrt2_v<float>, kA = kB / 2;

using Six = std::array<Vector, 6>;

HWY_INLINE Six TransformInput(const Six& d) {
  const Vector even_a = hn::NegMulAdd(Splat(2), d[2], d[4]);
  const Vector odd_a = hn::NegMulAdd(Splat(2), d[1], d[3]);
  const Vector even_b = hn::NegMulAdd(Splat(0.5f), d[2], d[4]);
  const Vector odd_b = hn::NegMulAdd(Splat(0.5f), d[1], d[3]);
  return {hn::NegMulAdd(Splat(2.5f), d[2], hn::Add(d[0], d[4])),
          hn::MulAdd(Splat(kA), odd_a, even_a),
          hn::NegMulAdd(Splat(kA), odd_a, even_a),
          hn::MulAdd(Splat(kB), odd_b, even_b),
          hn::NegMulAdd(Splat(kB), odd_b, even_b),
          hn::NegMulAdd(Splat(2.5f), d[3], hn::Add(d[1], d[5]))};
}

// The filter at each point p, over the product of p's distances to the other finite points.
HWY_INLINE Six TransformFilter(Vector g0, Vector g1, Vector g2) {
  const auto at = [&](float p, float scale) LY_INLINE_LAMBDA {
    return hn::Mul(hn::MulAdd(hn::MulAdd(g2, Splat(p), g1), Splat(p), g0), Splat(scale));
  };
  return {g0, at(kA, -2.0f / 3), at(-kA, -2.0f / 3), at(kB, 1.0f / 6), at(-kB, 1.0f / 6), g2};
}

HWY_INLINE Quad TransformOutput(const Six& m) {
  const Vector even_a = hn::Add(m[1], m[2]), odd_a = hn::Sub(m[1], m[2]);
  const Vector even_b = hn::Add(m[3], m[4]), odd_b = hn::Sub(m[3], m[4]);
  return {hn::Add(hn::Add(m[0], even_a), even_b),
          hn::MulAdd(Splat(kA), odd_a, hn::Mul(Splat(kB), odd_b)),
          hn::MulAdd(Splat(0.5f), even_a, hn::Add(even_b, even_b)),
          hn::MulAdd(Splat(kA / 2), odd_a, hn::MulAdd(Splat(2 * kB), odd_b, m[5]))};
}

// Writes one tile as [point][point_stride]. `load(row, column, channel, access)` gives its inputs.
template <class Load>
HWY_INLINE void TransformTile(Load load, int channels, float* to, int64_t point_stride) {
  ForEachVector(channels, [&](int channel, auto access) LY_INLINE_LAMBDA {
    Six rows[6];
    LY_UNROLL for (int r = 0; r < 6; ++r) {
      Six row;
      LY_UNROLL for (int c = 0; c < 6; ++c) row[c] = load(r, c, channel, access);
      rows[r] = TransformInput(row);
    }
    float* point = to + channel;
    LY_UNROLL for (int c = 0; c < 6; ++c) {
      const Six column =
          TransformInput({rows[0][c], rows[1][c], rows[2][c], rows[3][c], rows[4][c], rows[5][c]});
      LY_UNROLL for (const Vector& value : column) {
        hn::StoreU(value, kFloats, point);
        point += point_stride;
      }
    }
  });
}

HWY_NOINLINE void TransformInnerTile(const float* corner, int64_t row_stride, int64_t pixel_stride,
                                     int channels, float* to, int64_t point_stride) {
  const auto load = [=](int r, int c, int channel, auto access) LY_INLINE_LAMBDA {
    return access.Load(corner + r * row_stride + c * pixel_stride + channel);
  };
  TransformTile(load, channels, to, point_stride);
}

// For any place and storage. With kLevels, the inputs are the levels of `coding`. `padding` is a
// pixel of zeros, in the input's storage.
template <Storage kFrom, bool kLevels>
HWY_NOINLINE void TransformAnyTile(const FeatureMap& input, int image, int top, int left,
                                   const void* padding, const ByteCoding coding, float* to,
                                   int64_t point_stride) {
  const void* pixels[6][6];
  const int64_t stride = input.pixel_bytes();
  for (int r = 0; r < 6; ++r) {
    const bool in_rows = input.Contains(top + r, 0);
    const std::byte* row = input.Bytes(image, in_rows ? (top + r) * input.width : 0);
    const unsigned width = in_rows ? input.width : 0;
    LY_UNROLL for (int c = 0; c < 6; ++c) pixels[r][c] =
        static_cast<unsigned>(left + c) < width ? row + (left + c) * stride : padding;
  }
  const auto load = [&](int r, int c, int channel, auto access) LY_INLINE_LAMBDA {
    if constexpr (kLevels) {
      return Coder(coding, channel, access).LoadLevels<kFrom>(pixels[r][c], channel, access);
    } else {
      return LoadValues<kFrom>(pixels[r][c], channel, access);
    }
  };
  TransformTile(load, input.channels, to, point_stride);
}

// Finishes one panel of one tile from `products`, which is [point][panel.width].
template <bool kWhole, Storage... kOut>
HWY_NOINLINE void FinishTile(const float* products, const Panel panel, const float* bias,
                             const Destination& to, int first_pixel, int rows, int columns) {
  ForEachVector(panel.channels, [&](int offset, auto access) LY_INLINE_LAMBDA {
    const float* point = products + offset;
    Quad halves[6];
    LY_UNROLL for (Quad& half : halves) {
      Six column;
      LY_UNROLL for (Vector& value : column) {
        value = hn::LoadU(kFloats, point);
        point += panel.width;
      }
      half = TransformOutput(column);
    }
    const int channel = panel.first_channel + offset;
    const Vector start = access.Load(bias + channel);
    for (int r = 0; r < rows; ++r) {
      Quad sums = TransformOutput(
          {halves[0][r], halves[1][r], halves[2][r], halves[3][r], halves[4][r], halves[5][r]});
      LY_UNROLL for (Vector& sum : sums) sum = hn::Add(sum, start);
      QuadWriter<kWhole, Curve::kAny, kOut...>(to, first_pixel + r * to.width, columns)
          .Write(sums, channel, access);
    }
  });
}

class Winograd final : public Conv {
 public:
  Winograd(const ConvLayer& layer, CodingTable coding)
      : shape_(layer),
        finishing_(layer),
        coding_(std::move(coding)),
        zero_bytes_(coding_.zeros.begin(), coding_.zeros.end()),
        depth_(shape_.group_inputs()),
        panels_(SplitIntoPanels(shape_)),
        columns_(panels_.back().column + panels_.back().width),
        memory_(Tensor::Uninitialized(DType::kFloat32, {columns_, kPoints, depth_})),
        packed_(memory_.floats().data()),
        bias_(layer.bias.floats().begin(), layer.bias.floats().end()),
        zeros_(shape_.in_channels) {
    for (const Panel& panel : panels_) Pack(layer.weights.floats().data(), panel);
  }

  std::string_view name() const override { return rounds() ? "int8" : "winograd"; }

  NarrowMaps narrow_maps() const override { return {true, true, rounds() ? &coding_ : nullptr}; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    const FeatureMap& out = args.output;
    const int tiles = DivideUp(out.height, 4) * DivideUp(out.width, 4);
    const int panel_count = static_cast<int>(panels_.size());
    // Large weights should be read once: threads then divide the output channels, not the tiles.
    const bool by_channel = LargeWeights() && tiles <= 48 && panel_count >= pool.threads();
    const int unit = tiles > 48 ? kTileRows : 1;
    const Blocks blocks(tiles, unit, by_channel ? tiles : BlockTiles(),
                        by_channel ? 1 : pool.threads());
    const Blocks parts(panel_count, 1, panel_count, DivideUp(pool.threads(), blocks.count()));
    const int64_t tasks = int64_t{blocks.count()} * parts.count();
    pool.ParallelFor(out.batch * tasks, [&](int64_t task) {
      RunBlock(args, static_cast<int>(task / tasks), blocks[task % tasks / parts.count()],
               parts[task % parts.count()]);
    });
  }

 private:
  bool rounds() const { return !coding_.factors.empty(); }

  // A panel's weights, as [point][input channel][width].
  float* Packed(const Panel& panel) const { return packed_ + panel.column * kPoints * depth_; }

  void Pack(const float* weights, const Panel& panel) {
    for (int64_t i = 0; i < depth_; ++i) {
      for (int column = 0; column < panel.width; column += kLanes) {
        HWY_ALIGN float taps[9][kLanes] = {};
        for (int lane = 0; lane < std::min(kLanes, panel.channels - column); ++lane) {
          const float* filter = weights + ((panel.first_channel + column + lane) * depth_ + i) * 9;
          for (int tap = 0; tap < 9; ++tap) taps[tap][lane] = filter[tap];
        }
        Six rows[3];
        for (int r = 0; r < 3; ++r) {
          rows[r] =
              TransformFilter(hn::Load(kFloats, taps[3 * r]), hn::Load(kFloats, taps[3 * r + 1]),
                              hn::Load(kFloats, taps[3 * r + 2]));
        }
        float* point = Packed(panel) + i * panel.width + column;
        for (int c = 0; c < 6; ++c) {
          for (const Vector& value : TransformFilter(rows[0][c], rows[1][c], rows[2][c])) {
            hn::Store(value, kFloats, point);
            point += depth_ * panel.width;
          }
        }
      }
    }
  }

  bool LargeWeights() const { return columns_ * depth_ >= 96 * 96; }

  // Each block reads all the weights, so the more of them, the longer the block.
  int BlockTiles() const {
    const int64_t weights = columns_ * depth_;
    return weights <= 32 * 32 ? 12 : weights <= 128 * 128 ? 24 : 36;
  }

  void RunBlock(const ConvArgs& args, int image, Range tiles, Range panels) const {
    const FeatureMap& input = args.inputs[0];
    const int tiles_per_row = DivideUp(input.width, 4);
    const int64_t point_stride = RoundUp(input.channels, kLanes);
    // The extra cache line keeps the tiles of a product out of each other's cache sets.
    const int64_t tile_stride = RoundUp<int64_t>(kPoints * point_stride, 16) | 16;
    constexpr int64_t kMaxProductStride = kPoints * kMaxPanelVectors * kLanes + 16;
    float* const points = ThreadScratch(tiles.size() * (tile_stride + kMaxProductStride));
    float* const products = points + tiles.size() * tile_stride;

    using enum Storage;
    constexpr std::array kOfValues = {TransformAnyTile<kFloat, false>,
                                      TransformAnyTile<kBf16, false>};
    constexpr std::array kOfLevels = {TransformAnyTile<kFloat, true>, TransformAnyTile<kBf16, true>,
                                      TransformAnyTile<kByte, true>};
    const int storage = static_cast<int>(input.storage);
    auto* const transform = rounds() ? kOfLevels[storage] : kOfValues[storage];
    const void* const padding =
        input.storage == kByte ? static_cast<const void*>(zero_bytes_.data()) : zeros_.data();
    const bool plain = input.storage == kFloat && !rounds();
    ForEachTile(tiles, tiles_per_row, [&](int i, int y, int x) {
      float* const to = points + i * tile_stride;
      if (plain && y > 0 && x > 0 && y + 5 <= input.height && x + 5 <= input.width) {
        TransformInnerTile(input.Pixel(image, y - 1, x - 1), input.width * input.pixel_stride,
                           input.pixel_stride, input.channels, to, point_stride);
      } else {
        transform(input, image, y - 1, x - 1, padding, coding_.From(0), to, point_stride);
      }
    });

    const Destination destination(args, image, finishing_);
    auto* const finish_whole = destination.addend_repeats > 1  ? FinishTile<false>
                               : args.output.storage == kFloat ? FinishTile<true, kFloat>
                                                               : FinishTile<true>;
    for (const Panel& panel : std::span(&panels_[panels.begin], panels.size())) {
      const Source source = {points + panel.group * depth_, tile_stride, static_cast<int>(depth_)};
      const int64_t product_stride = kPoints * panel.width + 16;
      Multiply({.sources = {&source, 1},
                .rows = tiles.size(),
                .weights = Packed(panel),
                .width = panel.width,
                .out = products,
                .out_row_stride = product_stride,
                .repeats = kPoints,
                .source_step = point_stride});
      ForEachTile(tiles, tiles_per_row, [&](int i, int y, int x) {
        auto* const finish = x + 4 <= input.width ? finish_whole : FinishTile<false>;
        finish(products + i * product_stride, panel, bias_.data(), destination, y * input.width + x,
               std::min(4, input.height - y), input.width - x);
      });
    }
  }

  // Calls `visit(index in the range, y, x)` with each tile's first output pixel.
  template <class Visit>
  static void ForEachTile(Range tiles, int tiles_per_row, Visit visit) {
    int row = tiles.begin / tiles_per_row, column = tiles.begin % tiles_per_row;
    for (int i = 0; i < tiles.size(); ++i) {
      visit(i, 4 * row, 4 * column);
      if (++column == tiles_per_row) {
        column = 0;
        ++row;
      }
    }
  }

  ConvShape shape_;
  Finishing finishing_;
  CodingTable coding_;  // Empty unless the input is rounded.
  std::vector<uint8_t> zero_bytes_;
  int64_t depth_;
  std::vector<Panel> panels_;
  int64_t columns_;
  Tensor memory_;
  float* packed_;
  std::vector<float> bias_, zeros_;
};

}  // namespace

std::unique_ptr<Conv> MakeWinograd(const ConvLayer& layer, CodingTable coding) {
  return std::make_unique<Winograd>(layer, std::move(coding));
}

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(MakeWinograd);

std::unique_ptr<Conv> WinogradConv(const ConvLayer& layer) {
  return HWY_DYNAMIC_DISPATCH(MakeWinograd)(layer, {});
}

}  // namespace libreyolo::kernels
#endif
