#include "kernels/builtin.h"

#include <mutex>

#include "hwy/targets.h"
#include "kernels/common/cpu_features.h"
#include "kernels/external/loader.h"
#include "kernels/registry.h"

namespace libreyolo::kernels {

void RegisterGatedKernels();  // Generated from the list in BUILD.bazel.

void RegisterBuiltinKernels() {
  static std::once_flag gated, external;
  std::call_once(gated, [] {
    AvailableCpuFeatures();  // Applies LIBREYOLO_MAX_ISA before any kernel runs.
    RegisterGatedKernels();
  });
  if (!ReferencesOnly()) std::call_once(external, LoadExternalKernels, "libreyolo_kernels.so");
}

bool MultipliesBf16() {
  RegisterBuiltinKernels();
  return (AvailableCpuFeatures() & kBf16Products) && !ReferencesOnly();
}

bool MultipliesBytes() {
  RegisterBuiltinKernels();
  return (AvailableCpuFeatures() & kByteProducts) && !ReferencesOnly();
}

std::string_view InstructionSetName() { return hwy::TargetName(DispatchedTarget()); }

}  // namespace libreyolo::kernels
