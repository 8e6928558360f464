#include "libreyolo/base/cpu.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>

namespace libreyolo {
namespace {

#if defined(__x86_64__)
constexpr unsigned long kFlushBits = 0x8040;  // Flush-to-zero and denormals-are-zero.
unsigned long FloatMode() { return __builtin_ia32_stmxcsr(); }
void SetFloatMode(unsigned long mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
constexpr unsigned long kFlushBits = 1ul << 24;
unsigned long FloatMode() {
  unsigned long mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void SetFloatMode(unsigned long mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "Only x86-64 and AArch64 are supported."
#endif

// "No limit" is spelled "max" in v2, which fails to parse, and -1 in v1.
std::optional<int> QuotaOfGroup(const std::filesystem::path& group) {
  int64_t quota = 0, period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>((quota + period - 1) / period);
}

}  // namespace

std::optional<int> CpuQuota(const std::filesystem::path& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    // Parents bind too, and a container sees its own group at the mount point.
    const std::filesystem::path mount = root / "sys/fs/cgroup" / controllers;
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<int> quota = QuotaOfGroup(mount / group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

int DefaultThreadCount() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, CpuQuota().value_or(cores)));
}

int64_t MemoryLimit() {
  int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    int64_t limit = 0;
    if (std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

bool DenormalsFlushed() { return (FloatMode() & kFlushBits) == kFlushBits; }

void SetDenormalsFlushed(bool flushed) {
  if (flushed == DenormalsFlushed()) return;
  SetFloatMode(flushed ? FloatMode() | kFlushBits : FloatMode() & ~kFlushBits);
}

ScopedFlushDenormals::ScopedFlushDenormals() : saved_(FloatMode()) { SetDenormalsFlushed(true); }

ScopedFlushDenormals::~ScopedFlushDenormals() { SetFloatMode(saved_); }

}  // namespace libreyolo
