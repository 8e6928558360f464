#include "kernels/common/cpu_features.h"

#include <atomic>
#include <cstdlib>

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

bool IsLimitedToAvx2() {
  const char* limit = std::getenv("LIBREYOLO_MAX_ISA");
  if (!limit || !*limit) return false;
  if (absl::EqualsIgnoreCase(limit, "avx2")) return true;
  Warn("Ignoring LIBREYOLO_MAX_ISA, which can only be avx2.");
  return false;
}

CpuFeatures Avx512Extensions() {
  CpuFeatures extensions = 0;
#if HWY_ARCH_X86
  // On Intel's cores, AVX-512 multiplies bfloat16 at half the speed of fp32.
  if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd")) extensions |= kAvx512Bf16;
  if (__builtin_cpu_supports("avx512vnni")) extensions |= kAvx512Vnni;
#endif
  return extensions;
}

// hwy::DisableTargets does not last: each later call of hwy::SupportedTargets, by us or by the
// application, sends the dispatch back to the CPU's best target. This override does last.
void HoldDispatchTo(CpuFeatures features) {
  hwy::SetSupportedTargetsForTest(features & ~kExtensions);
}

CpuFeatures DetectFeatures() {
  CpuFeatures features = hwy::SupportedTargets() & HWY_TARGETS;
  if (IsLimitedToAvx2()) {
    features &= ~(HWY_AVX2 - 1);  // The better the target, the lower its bit.
    HoldDispatchTo(features);
  }
  return features & HWY_AVX3 ? features | Avx512Extensions() : features;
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

CpuFeatures AvailableCpuFeatures() {
  static const CpuFeatures available = DetectFeatures();  // CPUID is slow in virtual machines.
  return available;
}

CpuFeatures ActiveCpuFeatures() {
  if (const CpuFeatures held = held_features) return held;
  const CpuFeatures available = AvailableCpuFeatures();
  const CpuFeatures best_target = available & -available;
  return best_target | (available & kExtensions);
}

CpuFeatures DispatchedTarget() {
  AvailableCpuFeatures();  // Applies the environment's limit.
  return HWY_DYNAMIC_DISPATCH(CompiledTarget)();
}

std::string CpuFeaturesName(CpuFeatures features) {
  std::string name = hwy::TargetName(features & ~kExtensions);
  if (features & kAvx512Bf16) name += "+BF16";
  if (features & kAvx512Vnni) name += "+VNNI";
  return name;
}

void ForEachInstructionSet(const std::function<void(std::string_view name)>& check) {
  for (CpuFeatures rest = AvailableCpuFeatures(); rest != 0; rest &= rest - 1) {
    const CpuFeatures feature = rest & -rest;
    const CpuFeatures features = feature & kExtensions ? HWY_AVX3 | feature : feature;
    const ScopedFeatures hold(features);
    check(CpuFeaturesName(features));
  }
}

}  // namespace libreyolo::kernels
#endif
