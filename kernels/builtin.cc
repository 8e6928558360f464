#include "kernels/builtin.h"

#include <mutex>

#include "hwy/targets.h"
#include "kernels/external/loader.h"
#include "kernels/gate/trial.h"
#include "kernels/registry.h"

namespace libreyolo::kernels {

void RegisterGatedKernels();  // Generated from the list in BUILD.bazel.

void RegisterBuiltinKernels() {
  static std::once_flag gated, external;
  std::call_once(gated, RegisterGatedKernels);
  if (!ReferencesOnly()) std::call_once(external, LoadExternalKernels, "libreyolo_kernels.so");
}

std::string_view InstructionSetName() { return hwy::TargetName(CurrentInstructionSet()); }

}  // namespace libreyolo::kernels
