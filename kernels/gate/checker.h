// The program that gated_kernel builds around each kernel.
#ifndef KERNELS_GATE_CHECKER_H_
#define KERNELS_GATE_CHECKER_H_

#include <functional>
#include <initializer_list>
#include <string_view>

#include "kernels/registry.h"

namespace libreyolo::kernels {

struct GatedKernel {
  template <class Signature>
  GatedKernel(Slot<Signature>& slot, typename Slot<Signature>::Function kernel)
      : slot_name(slot.name()),
        try_one_case([&slot, kernel](Trial& trial) { slot.TryOneCase({.run = kernel}, trial); }) {}

  std::string_view slot_name;
  std::function<void(Trial&)> try_one_case;
};

// If every kernel matches its reference, prints `registration` with the CPU features that
// passed in place of $0, and returns 0. Otherwise it prints only the faults, to standard error.
// As a test it tries more cases.
int RunChecker(std::initializer_list<GatedKernel> kernels, std::string_view registration,
               bool as_test);

}  // namespace libreyolo::kernels

#endif  // KERNELS_GATE_CHECKER_H_
