#include "kernels/gate/checker.h"

#include <iostream>

#include "absl/strings/substitute.h"
#include "kernels/common/cpu_features.h"
#include "kernels/gate/trial.h"

namespace libreyolo::kernels {

int RunChecker(std::initializer_list<GatedKernel> kernels, std::string_view registration,
               bool as_test) {
  bool passed = true;
  for (const GatedKernel& kernel : kernels) {
    const std::string fault = FindFault(as_test ? Trial::kTest : Trial::kGate, kernel.try_one_case);
    if (fault.empty()) continue;
    std::cerr << "The " << kernel.slot_name << " kernel fails the parity gate, " << fault << ".\n";
    passed = false;
  }
  if (passed && !as_test) std::cout << absl::Substitute(registration, AvailableCpuFeatures());
  return passed ? 0 : 1;
}

}  // namespace libreyolo::kernels
