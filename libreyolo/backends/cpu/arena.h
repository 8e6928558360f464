// Fitting buffers into one block of memory, where those that never live together may overlap.
#ifndef LIBREYOLO_BACKENDS_CPU_ARENA_H_
#define LIBREYOLO_BACKENDS_CPU_ARENA_H_

#include <cstdint>
#include <span>

namespace libreyolo::cpu {

struct ArenaBuffer {
  int64_t bytes = 0;
  int first_step = 0, last_step = 0;  // Both included.
  int64_t offset = 0;                 // In bytes.
};

// Sets each offset, to a multiple of a cache line, and returns the bytes that the block needs.
int64_t ArrangeArena(std::span<ArenaBuffer> buffers);

}  // namespace libreyolo::cpu

#endif  // LIBREYOLO_BACKENDS_CPU_ARENA_H_
