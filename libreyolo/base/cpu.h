// Facts about the processor, and its floating-point mode.
#ifndef LIBREYOLO_BASE_CPU_H_
#define LIBREYOLO_BASE_CPU_H_

#include <cstdint>
#include <filesystem>
#include <optional>

namespace libreyolo {

// The cores that this process may use: its affinity mask, cut to its container's quota.
int DefaultThreadCount();

// The tightest CPU quota of this process's control groups (v1 or v2), rounded up to whole cores.
// `root` is where /proc and /sys are found.
std::optional<int> CpuQuota(const std::filesystem::path& root = "/");

// The bytes of memory that the machine has, or that this process's container may use if fewer.
int64_t MemoryLimit();

// Whether this thread treats denormal floats as zero. They can slow arithmetic a hundredfold.
bool DenormalsFlushed();
void SetDenormalsFlushed(bool flushed);

// Flushes denormals on this thread until the end of the scope, then restores the caller's mode.
class ScopedFlushDenormals {
 public:
  ScopedFlushDenormals();
  ~ScopedFlushDenormals();
  ScopedFlushDenormals(const ScopedFlushDenormals&) = delete;

 private:
  unsigned long saved_;
};

// Tells the core that this thread is in a spin loop.
inline void PauseSpin() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_CPU_H_
