// Bringing samples of any numeric type to 8 bits.
#ifndef LIBREYOLO_IMAGE_EIGHT_BITS_H_
#define LIBREYOLO_IMAGE_EIGHT_BITS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "libreyolo/image/image.h"

namespace libreyolo {

inline constexpr std::string_view kStretchedNote =
    "its 16-bit or floating-point values use only a part of their range, so its contrast is "
    "stretched to 8 bits.";

struct EightBits {
  Image image;
  bool stretched = false;  // Whether the image's own darkest and brightest values set the scale.
};

// The darkest and brightest values, leaving out a few dead or hot pixels and what is not finite.
template <class Sample>
std::pair<double, double> UsedRange(std::span<const Sample> samples) {
  constexpr size_t kMostProbes = 1 << 20, kProbesPerOutlier = 2000;
  // The step is no multiple of 3, so that it meets every channel.
  const size_t step = samples.size() / kMostProbes * 3 + 1;
  std::vector<Sample> probes;
  for (size_t i = 0; i < samples.size(); i += step) {
    if (std::isfinite(static_cast<double>(samples[i]))) probes.push_back(samples[i]);
  }
  if (probes.empty()) return {0, 0};
  const auto at_rank = [&](size_t rank) {
    std::ranges::nth_element(probes, probes.begin() + rank);
    return static_cast<double>(probes[rank]);
  };
  const size_t outliers = probes.size() / kProbesPerOutlier;
  const double low = at_rank(outliers);
  return {low, at_rank(probes.size() - 1 - outliers)};
}

// `samples` are rows of pixels with one or three channels. Unsigned 16-bit samples that span a
// quarter of their range keep their high byte. Floats from 0 to 1, and any values from 0 to 255,
// keep that scale. The rest, such as a thermal camera's, are stretched.
template <class Sample>
EightBits ToEightBits(std::span<const Sample> samples, ImageSize size) {
  const auto [low, high] = UsedRange(samples);
  double offset = 0, scale = 1, rounding = 0.5;
  EightBits result = {Image(size)};
  if (std::is_floating_point_v<Sample> && low >= 0 && high <= 1) {
    scale = 255;
  } else if (low >= 0 && high <= 255) {
    scale = 1;
  } else if (std::is_same_v<Sample, uint16_t> && (high - low >= 1 << 14 || high == low)) {
    scale = 1.0 / 256;
    rounding = 0;
  } else if (high > low) {
    offset = low;
    scale = 255 / (high - low);
    result.stretched = true;
  }
  const int copies = std::ssize(samples) == int64_t{size.height} * size.width ? 3 : 1;
  uint8_t* out = result.image.row(0);
  for (const Sample sample : samples) {
    const double level = (static_cast<double>(sample) - offset) * scale + rounding;
    out = std::fill_n(out, copies, static_cast<uint8_t>(level > 0 ? std::min(level, 255.0) : 0));
  }
  return result;
}

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_EIGHT_BITS_H_
