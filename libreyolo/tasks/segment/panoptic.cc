#include "libreyolo/tasks/segment/panoptic.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace libreyolo {

void FusePanoptic(const View& logits, std::span<const Segment> proposals, const Taps& down,
                  const Taps& across, ThreadPool& pool, Results& results) {
  const ImageSize size = {down.outputs(), across.outputs()};
  std::vector<int32_t>& map = (results.segment_map = {size}).values;
  map.resize(int64_t{size.height} * size.width);
  const size_t count = proposals.size();
  if (count == 0) return;
  struct Areas {
    int64_t own = 0, won = 0, both = 0;
  };
  std::vector<Areas> areas(count);
  std::mutex adding;
  Resample(logits, down, across, pool, [&](int64_t y, std::span<const float> row) {
    std::vector<Areas> in_row(count);
    for (int x = 0; x < size.width; ++x) {
      const std::span<const float> pixel = row.subspan(x * count, count);
      size_t winner = 0;
      float best = -1;
      for (size_t i = 0; i < count; ++i) {
        in_row[i].own += pixel[i] >= 0;
        const float claim = proposals[i].confidence / (1 + std::exp(-pixel[i]));
        if (claim > best) std::tie(best, winner) = std::pair(claim, i);
      }
      ++in_row[winner].won;
      in_row[winner].both += pixel[winner] >= 0;
      map[y * size.width + x] = pixel[winner] >= 0 ? static_cast<int32_t>(winner) + 1 : 0;
    }
    const std::lock_guard lock(adding);
    for (size_t i = 0; i < count; ++i)
      areas[i] = {areas[i].own + in_row[i].own, areas[i].won + in_row[i].won,
                  areas[i].both + in_row[i].both};
  });
  std::vector<int32_t> ids(count + 1);
  std::vector<Segment>& segments = results.segments;
  for (size_t i = 0; i < count; ++i) {
    if (areas[i].both == 0 || 5 * areas[i].won <= 4 * areas[i].own) continue;
    auto same = proposals[i].is_thing
                    ? segments.end()
                    : std::ranges::find(segments, proposals[i].class_id, &Segment::class_id);
    if (same == segments.end()) {
      same = segments.insert(same, proposals[i]);
      same->id = static_cast<int>(segments.size());
    }
    ids[i + 1] = same->id;
  }
  for (int32_t& value : map) value = ids[value];
}

}  // namespace libreyolo
