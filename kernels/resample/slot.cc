#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"
#include "kernels/resample/resample.h"

namespace libreyolo::kernels {

namespace {

constexpr double kTolerance = 2e-6;  // Sums are in single precision.

void Parity(Trial& trial, const KernelSlot<ResampleArgs>::Function& kernel) {
  const auto kind = static_cast<Resampling>(trial.round() % 3);
  const int height = trial.Pick({1, 2, 9}), width = trial.Size({1, 5, 23}),
            channels = trial.Pick({1, 3, 16, 37, 70});
  const auto side = [&](int input) {
    return kind == Resampling::kMean ? trial.Pick({1, input}) : trial.Pick({1, 4, 2 * input, 31});
  };
  const int rows = side(height), columns = side(width);
  const RandomMap input(trial.random(), 2, height, width, channels, 2),
      output(trial.random(), 2, rows, columns, channels, 3);
  const ResampleArgs args = {kind, input.map, output.map};
  trial.Compare(
      absl::StrCat(height, "x", width, " to ", rows, "x", columns), kTolerance, output.memory,
      [&](ThreadPool& pool) { ReferenceResample(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

}  // namespace

KernelSlot<ResampleArgs>& ResampleSlot() {
  static auto* const slot = new KernelSlot<ResampleArgs>("resample", ReferenceResample, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
