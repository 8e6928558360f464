#include "kernels/builtin.h"

#include <cstdlib>
#include <mutex>

#include "absl/strings/match.h"
#include "hwy/targets.h"
#include "kernels/external/loader.h"
#include "kernels/gate/trial.h"
#include "kernels/registry.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/warning.h"

namespace libreyolo::kernels {

void RegisterGatedKernels();  // Generated from the list in BUILD.bazel.

namespace {

void ObeyMaxInstructionSet() {
  const char* limit = std::getenv("LIBREYOLO_MAX_ISA");
  if (!limit || !*limit) return;
  if (!absl::EqualsIgnoreCase(limit, "avx2"))
    return Warn("Ignoring LIBREYOLO_MAX_ISA, which can only be avx2.");
  hwy::DisableTargets(HWY_AVX2 - 1);  // The better the target, the lower its bit.
}

}  // namespace

void RegisterBuiltinKernels() {
  static std::once_flag gated, external;
  std::call_once(gated, [] {
    ObeyMaxInstructionSet();
    RegisterGatedKernels();
  });
  if (!ReferencesOnly()) std::call_once(external, LoadExternalKernels, "libreyolo_kernels.so");
}

bool MultipliesBf16() {
  RegisterBuiltinKernels();
  return CpuHasBf16() && CurrentInstructionSet() == HWY_AVX3 && !ReferencesOnly();
}

std::string_view InstructionSetName() { return hwy::TargetName(CurrentInstructionSet()); }

}  // namespace libreyolo::kernels
