#include <cmath>

#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/expectation/expectation.h"
#include "kernels/gate/trial.h"

namespace libreyolo::kernels {
namespace {

constexpr double kTolerance = 2e-6;  // The exponential is approximate.

void Parity(Trial& trial, const KernelSlot<ExpectationArgs>::Function& kernel) {
  const int bins = trial.Pick({1, 5, 16, 33}), width = trial.Size({1, 3, 17, 40});
  const int channels = trial.Pick({1, 4, 4, 19});
  const RandomMap logits(trial.random(), 2, 2, width, channels * bins, 2,
                         trial.Pick({1.0f, 10.0f, 1000.0f}));
  const RandomMap output(trial.random(), 2, 2, width, channels, 3);
  logits.map.data[0] = NAN;
  const ExpectationArgs args = {logits.map, output.map};
  trial.Compare(
      absl::StrCat(bins, " bins"), kTolerance, output.memory,
      [&](ThreadPool& pool) { ReferenceExpectation(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

}  // namespace

KernelSlot<ExpectationArgs>& ExpectationSlot() {
  static auto* const slot =
      new KernelSlot<ExpectationArgs>("expectation", ReferenceExpectation, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
