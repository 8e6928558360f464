#include "libreyolo/image/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "libreyolo/image/layout.h"

namespace libreyolo {

namespace {

constexpr int kPillowBits = 22;

// `add_row(y, weight, sums)` adds an input row, as [width][channels], to the sums.
template <class AddRow>
void ResampleRows(int channels, const Taps& down, const Taps& across, ThreadPool& pool,
                  RowTaker take, AddRow add_row) {
  const int64_t width = std::ranges::max(across.sources) + 1;
  pool.ParallelFor(down.outputs(), [&](int64_t y) {
    thread_local std::vector<float> mixed, row;
    mixed.assign(width * channels, 0);
    row.assign(int64_t{across.outputs()} * channels, 0);
    for (int64_t tap = y * down.count; tap < (y + 1) * down.count; ++tap) {
      if (down.weights[tap] != 0)
        add_row(down.sources[tap], static_cast<float>(down.weights[tap]), std::span(mixed));
    }
    size_t tap = 0;
    for (float *out = row.data(), *end = out + row.size(); out < end; out += channels) {
      for (int i = 0; i < across.count; ++i, ++tap) {
        const float *in = mixed.data() + int64_t{across.sources[tap]} * channels,
                    weight = static_cast<float>(across.weights[tap]);
        for (int c = 0; c < channels; ++c) out[c] += weight * in[c];
      }
    }
    take(y, row);
  });
}

// One of Pillow's two passes, in its fixed point. Inputs are counted from `origin`.
Image PillowPass(const ImageView& in, const Taps& taps, int origin, bool vertical,
                 int bits = kPillowBits) {
  std::vector<int32_t> weights;
  for (const double weight : taps.weights)
    weights.push_back(static_cast<int32_t>(std::lround(weight * (1 << bits))));
  Image out(vertical ? ImageSize{taps.outputs(), in.width} : ImageSize{in.height, taps.outputs()});
  const PixelLayout layout = LayoutOf(in.format);
  const ptrdiff_t step = vertical ? RowBytes(in) : layout.bytes,
                  other = vertical ? layout.bytes : RowBytes(in);
  uint8_t* to = out.row(0);
  for (int y = 0; y < out.height(); ++y) {
    for (int x = 0; x < out.width(); ++x) {
      const uint8_t* line = in.data + (vertical ? x : y) * other;
      std::array<int32_t, 3> sums = {};
      for (int tap = (vertical ? y : x) * taps.count, end = tap + taps.count; tap < end; ++tap) {
        const uint8_t* pixel = line + (taps.sources[tap] - origin) * step;
        for (int c = 0; c < 3; ++c) sums[c] += weights[tap] * pixel[layout.rgb[c]];
      }
      for (const int32_t sum : sums) *to++ = std::clamp((sum + (1 << (bits - 1))) >> bits, 0, 255);
    }
  }
  return out;
}

Taps SmoothWindow(int inputs, int outputs, bool cubic, int first, int length) {
  const double step = static_cast<double>(inputs) / outputs, widening = std::max(step, 1.0),
               radius = (cubic ? 2 : 1) * widening;
  Taps taps = {std::min(static_cast<int>(std::ceil(2 * radius)) + 1, inputs)};
  for (int output = first; output < first + length; ++output) {
    const double centre = (output + 0.5) * step;
    const int begin = std::max(static_cast<int>(std::floor(centre - radius + 0.5)), 0);
    double total = 0;
    for (int input = begin; input < begin + taps.count; ++input) {
      const double distance = (input + 0.5 - centre) / widening;
      taps.sources.push_back(std::min(input, inputs - 1));
      total += taps.weights.emplace_back(input >= inputs ? 0
                                         : cubic         ? CubicWeight(distance, -0.5)
                                                         : std::max(1 - std::abs(distance), 0.0));
    }
    for (double& weight : std::span(taps.weights).last(taps.count)) weight /= total;
  }
  return taps;
}

}  // namespace

Taps Taps::Window(int first, int length) const {
  const int64_t begin = int64_t{first} * count, end = begin + int64_t{length} * count;
  return {count,
          {sources.begin() + begin, sources.begin() + end},
          {weights.begin() + begin, weights.begin() + end}};
}

Taps LinearTaps(int inputs, int outputs, bool align_corners) {
  Taps taps = {2};
  for (int i = 0; i < outputs; ++i) {
    const double exact = align_corners ? i * (inputs - 1.0) / std::max(outputs - 1, 1)
                                       : (i + 0.5) * inputs / outputs - 0.5;
    const double position = std::clamp(exact, 0.0, inputs - 1.0);
    const int first = static_cast<int>(position);
    taps.sources.insert(taps.sources.end(), {first, std::min(first + 1, inputs - 1)});
    taps.weights.insert(taps.weights.end(), {first + 1 - position, position - first});
  }
  return taps;
}

double CubicWeight(double distance, double a) {
  const double x = std::abs(distance);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

std::array<double, 4> CubicWeights(double share) {
  return {CubicWeight(share + 1, -0.75), CubicWeight(share, -0.75), CubicWeight(1 - share, -0.75),
          CubicWeight(2 - share, -0.75)};
}

Taps CubicTaps(int inputs, int outputs, double step) {
  Taps taps = {4};
  for (int i = 0; i < outputs; ++i) {
    const double position =
        (i + 0.5) * (step > 0 ? step : static_cast<double>(inputs) / outputs) - 0.5;
    int input = static_cast<int>(std::floor(position)) - 1;
    for (const double weight : CubicWeights(position - std::floor(position))) {
      taps.sources.push_back(std::clamp(input++, 0, inputs - 1));
      taps.weights.push_back(weight);
    }
  }
  return taps;
}

Taps SmoothTaps(int inputs, int outputs, bool cubic) {
  return SmoothWindow(inputs, outputs, cubic, 0, outputs);
}

Taps Chained(const Taps& first, const Taps& second) {
  Taps taps = {first.count * second.count};
  for (size_t outer = 0; outer < second.sources.size(); ++outer) {
    for (int i = 0, inner = second.sources[outer] * first.count; i < first.count; ++i, ++inner) {
      taps.sources.push_back(first.sources[inner]);
      taps.weights.push_back(first.weights[inner] * second.weights[outer]);
    }
  }
  return taps;
}

void Resample(const View& map, const Taps& down, const Taps& across, ThreadPool& pool,
              RowTaker take) {
  const int channels = map.side(1);
  const Shape& strides = map.layout.strides;
  ResampleRows(channels, down, across, pool, take, [&](int y, float weight, std::span<float> sums) {
    const float* pixel = map.data() + y * strides[2];
    const int64_t step = strides[1];
    for (size_t i = 0; i < sums.size(); i += channels, pixel += strides[3]) {
      for (int c = 0; c < channels; ++c) sums[i + c] += weight * pixel[c * step];
    }
  });
}

void Resample(const ImageView& image, const Taps& down, const Taps& across, ThreadPool& pool,
              RowTaker take) {
  const PixelLayout layout = LayoutOf(image.format);
  ResampleRows(3, down, across, pool, take, [&](int y, float weight, std::span<float> sums) {
    const uint8_t* pixel = image.data + y * RowBytes(image);
    for (size_t i = 0; i < sums.size(); i += 3, pixel += layout.bytes) {
      for (int c = 0; c < 3; ++c) sums[i + c] += weight * static_cast<float>(pixel[layout.rgb[c]]);
    }
  });
}

Image PillowCrop(const ImageView& image, ImageSize whole, bool cubic, int left, int top,
                 ImageSize part) {
  const Taps down = SmoothWindow(image.height, whole.height, cubic, top, part.height),
             across = SmoothWindow(image.width, whole.width, cubic, left, part.width);
  const int x = across.sources.front(), y = down.sources.front();
  const ImageView used =
      Crop(image, x, y, {down.sources.back() + 1 - y, across.sources.back() + 1 - x});
  const bool down_first = image.height - whole.height >
                          std::max(0, 2 * (image.width - whole.width));  // Pillow 13's rule.
  return down_first ? PillowPass(PillowPass(used, down, y, true), across, x, false)
                    : PillowPass(PillowPass(used, across, x, false), down, y, true);
}

Image TorchResized(const ImageView& image, ImageSize size) {
  const auto pass = [](const ImageView& in, int inputs, int outputs, bool vertical) {
    const Taps taps = SmoothTaps(inputs, outputs, false);
    const double largest = std::ranges::max(taps.weights);
    int bits = 0;  // As many as keep each weight in 16 bits.
    while (bits < kPillowBits && std::lround(largest * (2 << bits)) < 1 << 15) ++bits;
    return PillowPass(in, taps, 0, vertical, bits);
  };
  return pass(pass(image, image.width, size.width, false), image.height, size.height, true);
}

Image AreaShrunk(const ImageView& image, ImageSize size, ThreadPool& pool) {
  const auto taps_of = [](int inputs, int outputs) {
    const double step = 1.0 * inputs / outputs;
    Taps taps = {static_cast<int>(step) + 2};
    for (int i = 0; i < outputs; ++i) {
      for (int first = static_cast<int>(i * step), input = first; input < first + taps.count;
           ++input) {
        taps.sources.push_back(std::min(input, inputs - 1));
        taps.weights.push_back(
            std::max(std::min(input + 1.0, (i + 1) * step) - std::max(1.0 * input, i * step), 0.0) /
            step);
      }
    }
    return taps;
  };
  // OpenCV rounds halves up when it halves both sides, and otherwise to even.
  const float nudge = image.size() == ImageSize{2 * size.height, 2 * size.width} ? 0.1f : 0;
  Image shrunk(size);
  Resample(image, taps_of(image.height, size.height), taps_of(image.width, size.width), pool,
           [&](int64_t y, std::span<const float> row) {
             std::ranges::transform(row, shrunk.row(static_cast<int>(y)), [&](float value) {
               return static_cast<uint8_t>(std::lrint(value + nudge));
             });
           });
  return shrunk;
}

}  // namespace libreyolo
