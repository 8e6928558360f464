#include "kernels/builtin.h"

#include <mutex>

#include "hwy/targets.h"
#include "kernels/common/cpu_features.h"
#include "kernels/registry.h"

namespace libreyolo::kernels {

void RegisterGatedKernels();  // Generated from the list in BUILD.bazel.

// This is null in a program that does not link external/loader.cc.
[[gnu::weak]] void LoadExternalKernels(const std::string& file);

void RegisterBuiltinKernels() {
  static std::once_flag gated, external;
  std::call_once(gated, [] {
    AvailableCpuFeatures();  // Applies LIBREYOLO_MAX_ISA before any kernel runs.
    RegisterGatedKernels();
  });
  if (LoadExternalKernels && !ReferencesOnly())
    std::call_once(external, LoadExternalKernels, "libreyolo_kernels.so");
}

bool MultipliesBf16() {
  RegisterBuiltinKernels();
  return (AvailableCpuFeatures() & kHalfProducts) && !ReferencesOnly();
}

bool MultipliesBytes() {
  RegisterBuiltinKernels();
  return (AvailableCpuFeatures() & kByteProducts) && !ReferencesOnly();
}

std::string_view InstructionSetName() {
  return HWY_ARCH_ARM_A64 ? "NEON" : hwy::TargetName(DispatchedTarget());
}

std::string DescribeInstructionSet() {
  const CpuFeatures target = DispatchedTarget();
  return CpuFeaturesName(target | (AvailableCpuFeatures() & ExtensionsOf(target)));
}

}  // namespace libreyolo::kernels
