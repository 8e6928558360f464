#include "libreyolo/image/resize_floats.h"

#include <algorithm>
#include <vector>

namespace libreyolo {
namespace {

struct Between {
  int64_t first, second;
  float share;  // The weight of the second pixel.
};

Between Locate(int64_t index, int from, int to) {
  const double centre = (static_cast<double>(index) + 0.5) * from / to - 0.5;
  const double position = std::clamp(centre, 0.0, from - 1.0);
  const auto first = static_cast<int64_t>(position);
  return {first, std::min<int64_t>(first + 1, from - 1),
          static_cast<float>(position - static_cast<double>(first))};
}

float Mix(float a, float b, float share) { return a + (b - a) * share; }

}  // namespace

void ResizeFloats(const kernels::ResizeSource& source, const kernels::ResizeTarget& target,
                  ThreadPool& pool) {
  thread_local std::vector<Between> kept_columns;
  std::vector<Between>& columns = kept_columns;  // The pool's threads must see this thread's.
  columns.resize(target.width);
  for (int x = 0; x < target.width; ++x) columns[x] = Locate(x, source.width, target.width);
  const float scale = 1 / target.divisor;
  pool.ParallelFor(target.height, [&](int64_t y) {
    const Between rows = Locate(y, source.height, target.height);
    const uint8_t *upper = source.data + rows.first * source.row_bytes,
                  *lower = source.data + rows.second * source.row_bytes;
    float* out = target.data + y * target.row_floats;
    for (const Between& column : columns) {
      for (const int channel : source.channels) {
        const int64_t left = column.first * source.pixel_bytes + channel,
                      right = column.second * source.pixel_bytes + channel;
        *out++ = Mix(Mix(upper[left], upper[right], column.share),
                     Mix(lower[left], lower[right], column.share), rows.share) *
                 scale;
      }
    }
  });
}

}  // namespace libreyolo
