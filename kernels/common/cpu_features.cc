#include "kernels/common/cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#else
#include <sys/auxv.h>
#endif

#include <atomic>
#include <cstdlib>
#include <utility>

#include "absl/strings/match.h"
#include "libreyolo/base/warning.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/cpu_features.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

CpuFeatures CompiledTarget() { return HWY_TARGET; }

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace libreyolo::kernels {

HWY_EXPORT(CompiledTarget);

namespace {

// What ForEachInstructionSet holds the kernels to; 0 outside it.
std::atomic<CpuFeatures> held_features = 0;

std::atomic<bool> amx_permitted = false;

constexpr CpuFeatures kAmx = kAmxBf16 | kAmxInt8;
constexpr CpuFeatures kNeon = HWY_NEON_WITHOUT_AES;  // The one target on Arm.
constexpr CpuFeatures kAboveAvx2 = HWY_AVX2 - 1;     // The better the target, the lower its bit.

CpuFeatures ExcludedByEnvironment() {
  const char* limit = std::getenv("LIBREYOLO_MAX_ISA");
  if (!limit || !*limit) return 0;
  if (absl::EqualsIgnoreCase(limit, "avx2")) return kAboveAvx2 | kAvxVnni;
  if (absl::EqualsIgnoreCase(limit, "avx2_vnni")) return kAboveAvx2;
  if (absl::EqualsIgnoreCase(limit, "avx512")) return kAmx;
  if (absl::EqualsIgnoreCase(limit, "neon")) return kDotProd | kFp16 | kI8mm;
  if (absl::EqualsIgnoreCase(limit, "dotprod")) return kI8mm;
  Warn("Ignoring LIBREYOLO_MAX_ISA, which can only be avx2, avx2_vnni, avx512, neon or dotprod.");
  return 0;
}

CpuFeatures ExtensionsOfCpu() {
  CpuFeatures extensions = 0;
#if defined(__x86_64__)
  // On Intel's cores, AVX-512 multiplies bfloat16 at half the speed of fp32.
  if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd")) extensions |= kAvx512Bf16;
  if (__builtin_cpu_supports("avx512vnni")) extensions |= kAvx512Vnni;
  // Not every compiler's __builtin_cpu_supports knows the rest.
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d) && (d >> 24 & 1)) {
    if (d >> 22 & 1) extensions |= kAmxBf16;
    if (d >> 25 & 1) extensions |= kAmxInt8;
  }
  if (__get_cpuid_count(7, 1, &a, &b, &c, &d) && (a >> 4 & 1)) extensions |= kAvxVnni;
#else
  // These bits are from asm/hwcap.h, whose older versions lack some.
  if (getauxval(AT_HWCAP) >> 10 & 1) extensions |= kFp16;
  if (getauxval(AT_HWCAP) >> 20 & 1) extensions |= kDotProd;
  if (getauxval(AT_HWCAP2) >> 13 & 1) extensions |= kI8mm;
#endif
  return extensions;
}

CpuFeatures BestOf(CpuFeatures features) { return features & -features; }

// hwy::DisableTargets does not last: each later call of hwy::SupportedTargets, by us or by the
// application, sends the dispatch back to the CPU's best target. This override does last.
void HoldDispatchTo(CpuFeatures features) {
  hwy::SetSupportedTargetsForTest(features & ~kExtensions);
}

CpuFeatures DetectFeatures() {
  const CpuFeatures excluded = ExcludedByEnvironment();
  const CpuFeatures targets = hwy::SupportedTargets() & HWY_TARGETS & ~excluded;
  if (excluded & kAboveAvx2) HoldDispatchTo(targets);
  const CpuFeatures usable = ExtensionsOf(targets & HWY_AVX3) | ExtensionsOf(targets & HWY_AVX2) |
                             ExtensionsOf(targets & kNeon);
  return targets | (ExtensionsOfCpu() & usable & ~excluded);
}

// Restores the dispatch even if the check throws.
class ScopedFeatures {
 public:
  explicit ScopedFeatures(CpuFeatures features) {
    held_features = features;
    HoldDispatchTo(features);
  }
  ~ScopedFeatures() {
    held_features = 0;
    HoldDispatchTo(AvailableCpuFeatures());
  }
  ScopedFeatures(const ScopedFeatures&) = delete;
};

}  // namespace

CpuFeatures ExtensionsOf(CpuFeatures target) {
  if (target == HWY_AVX3) return kAvx512Bf16 | kAvx512Vnni | kAmx;
  if (target == kNeon) return kDotProd | kI8mm | kFp16;
  return target == HWY_AVX2 ? kAvxVnni : 0;
}

CpuFeatures AvailableCpuFeatures() {
  static const CpuFeatures available = DetectFeatures();  // CPUID is slow in virtual machines.
  return available;
}

CpuFeatures ActiveCpuFeatures() {
  if (const CpuFeatures held = held_features) return held;
  const CpuFeatures available = AvailableCpuFeatures();
  const CpuFeatures target = BestOf(available);
  return target | (available & ExtensionsOf(target) & ~(amx_permitted ? 0 : kAmx));
}

void RequestAmx() {
#if defined(__x86_64__)
  constexpr int kRequestPermission = 0x1023, kTileData = 18;  // From asm/prctl.h, since Linux 5.16.
  static const bool permitted = (AvailableCpuFeatures() & kAmx) &&
                                syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  amx_permitted = permitted;
#endif
}

CpuFeatures DispatchedTarget() {
  AvailableCpuFeatures();  // Applies the environment's limit.
  return HWY_DYNAMIC_DISPATCH(CompiledTarget)();
}

std::string CpuFeaturesName(CpuFeatures features) {
  const CpuFeatures target = features & ~kExtensions;
  std::string name = target == HWY_AVX3 ? "AVX-512"
                     : target == kNeon  ? "NEON"
                                        : hwy::TargetName(target);
  for (const auto& [extension, suffix] : {std::pair(kAvx512Bf16, "+BF16"),
                                          {kAvx512Vnni | kAvxVnni, "+VNNI"},
                                          {kAmxBf16, "+AMX-BF16"},
                                          {kAmxInt8, "+AMX-INT8"},
                                          {kDotProd, "+DotProd"},
                                          {kI8mm, "+I8MM"},
                                          {kFp16, "+FP16"},
                                          {kAmxModel, "+modelled AMX"},
                                          {kVnniModel, "+modelled VNNI"}}) {
    if (features & extension) name += suffix;
  }
  return name;
}

void ForEachInstructionSet(const std::function<void(std::string_view name)>& check) {
  RequestAmx();
  const CpuFeatures available = AvailableCpuFeatures() & ~(amx_permitted ? 0 : kAmx);
  for (CpuFeatures rest = available | kAmxModel | kVnniModel; rest != 0; rest &= rest - 1) {
    CpuFeatures features = BestOf(rest);
    if (features & kExtensions) {
      const bool on_avx2 = (features & (kAvxVnni | kVnniModel)) && (available & HWY_AVX2);
      features |= on_avx2 ? HWY_AVX2 : BestOf(available);
    }
    const ScopedFeatures hold(features);
    check(CpuFeaturesName(features));
  }
}

}  // namespace libreyolo::kernels
#endif
