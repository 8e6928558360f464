#include "libreyolo/backends/cpu/arena.h"

#include <algorithm>
#include <vector>

#include "kernels/common/work.h"

namespace libreyolo::cpu {

int64_t ArrangeArena(std::span<ArenaBuffer> buffers) {
  std::vector<ArenaBuffer*> largest_first, placed;  // The latter by offset.
  for (ArenaBuffer& buffer : buffers) largest_first.push_back(&buffer);
  std::ranges::stable_sort(largest_first, std::greater(), &ArenaBuffer::bytes);

  int64_t total = 0;
  for (ArenaBuffer* buffer : largest_first) {
    buffer->offset = 0;
    for (const ArenaBuffer* other : placed) {
      if (other->last_step < buffer->first_step || other->first_step > buffer->last_step) continue;
      if (buffer->offset + buffer->bytes <= other->offset) break;
      const int64_t end = kernels::RoundUp<int64_t>(other->offset + other->bytes, 64);
      buffer->offset = std::max(buffer->offset, end);
    }
    placed.insert(std::ranges::upper_bound(placed, buffer->offset, {}, &ArenaBuffer::offset),
                  buffer);
    total = std::max(total, buffer->offset + buffer->bytes);
  }
  return total;
}

}  // namespace libreyolo::cpu
