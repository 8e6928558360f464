#include "libreyolo/tasks/dense/maps.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "libreyolo/tasks/detect/candidates.h"

namespace libreyolo {

absl::StatusOr<PixelMap<float>> MapAt(ImageSize size, const View& output, bool align_corners,
                                      ThreadPool& pool) {
  PixelMap<float> map = {size, output.side(1)};
  map.values.resize(int64_t{size.height} * size.width * map.channels);
  Resample(output, LinearTaps(output.side(2), size.height, align_corners),
           LinearTaps(output.side(3), size.width, align_corners), pool,
           [&](int64_t y, std::span<const float> row) {
             std::ranges::copy(row, map.values.begin() + y * std::ssize(row));
           });
  if (!AllFinite(map.values)) return NotANumber();
  return map;
}

absl::StatusOr<PixelMap<int32_t>> BestChannels(const View& scores, const Taps& down,
                                               const Taps& across, ThreadPool& pool) {
  PixelMap<int32_t> map = {{down.outputs(), across.outputs()}};
  map.values.resize(int64_t{map.size.height} * map.size.width);
  const size_t channels = scores.side(1);
  Resample(scores, down, across, pool, [&](int64_t y, std::span<const float> row) {
    for (int x = 0; x < map.size.width; ++x) {
      const std::span<const float> pixel = row.subspan(x * channels, channels);
      const auto best = std::ranges::max_element(pixel);
      map.values[y * map.size.width + x] =
          std::isnan(*best) ? -1 : static_cast<int32_t>(best - pixel.begin());
    }
  });
  if (std::ranges::min(map.values) < 0) return NotANumber();
  return map;
}

}  // namespace libreyolo
