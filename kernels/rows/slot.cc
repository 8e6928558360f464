#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"
#include "kernels/rows/rows.h"

namespace libreyolo::kernels {
namespace {

// Selecting is exact. The others reorder a sum, in single precision, and a plain sum's error grows
// with the row while its value may not.
double Tolerance(const RowArgs& args) {
  if (args.function == RowFunction::kSum) return 4e-7 * std::sqrt(args.length);
  return args.function < RowFunction::kMax ? 2e-6 : 0;
}

void Parity(Trial& trial, const KernelSlot<RowArgs>::Function& kernel) {
  RowArgs args = {.function = static_cast<RowFunction>(trial.round() % 7),
                  .length = trial.Size({1, 2, 4, 7, 12, 16, 17, 33, 64, 80, 257, 2100}),
                  .eps = trial.Pick({1e-5f, 0.1f})};
  args.rows = args.length > 100 ? 9 : trial.Size({0, 1, 3, 17, 17, 300});
  args.k = std::min(args.length, trial.Pick({1, 4, 4, 30, 300}));
  args.input_stride = args.length + trial.Pick({0, 3});
  args.output_stride = args.output_length() + trial.Pick({0, 2});
  const float bound = args.function == RowFunction::kSoftmax ? trial.Pick({1.0f, 10.0f, 1e3f}) : 1;
  const Tensor input = RandomTensor(trial.random(), {args.rows, args.input_stride}, bound);
  const Tensor output = RandomTensor(trial.random(), {args.rows + 1, args.output_stride});
  const Tensor affine = RandomTensor(trial.random(), {2, args.length});
  const bool ties = args.function >= RowFunction::kTopValues && trial.Pick({false, true});
  // A mean far from zero undoes a variance that is taken from the mean square.
  const float shift = args.function == RowFunction::kLayerNorm ? trial.Pick({0.0f, 1e3f}) : 0;
  const bool wild = trial.Pick({false, false, true});
  for (float& value : input.floats()) {
    value = ties ? std::round(value * 2) : value + shift;  // Rounding gives both zeros.
    if (wild && trial.random()() % args.length == 0) {
      value = trial.Pick({NAN, -NAN, INFINITY, -INFINITY, -INFINITY});
    }
  }
  args.input = input.floats().data();
  args.output = output.floats().data();
  if (trial.Pick({true, true, false})) args.weight = affine.floats().data();
  if (trial.Pick({true, false})) args.bias = affine.floats().data() + args.length;
  trial.Compare(
      absl::StrCat("function ", args.function, ", length ", args.length, ", k ", args.k),
      Tolerance(args), output, [&](ThreadPool& pool) { ReferenceRows(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

void Bf16NormParity(Trial& trial, const KernelSlot<Bf16NormArgs>::Function& kernel) {
  constexpr double kOneStep = 0x1p-7;
  const int rows = trial.Size({1, 3, 17, 90}), length = trial.Size({2, 7, 16, 17, 33, 257});
  const RandomMap input(trial.random(), 1, 1, rows, length, trial.Pick({0, 3}));
  const RandomMap output(trial.random(), 1, 1, rows, length, trial.Pick({0, 3}));
  const Tensor affine = RandomTensor(trial.random(), {2, length});
  const RowArgs norm = {.function = trial.Pick({RowFunction::kLayerNorm, RowFunction::kRmsNorm}),
                        .rows = rows,
                        .length = length,
                        .input = input.map.data,
                        .input_stride = input.map.pixel_stride,
                        .output_stride = output.map.pixel_stride,
                        .weight = affine.floats().data(),
                        .bias = trial.Pick({true, false}) ? &affine.floats()[length] : nullptr,
                        .eps = 1e-5f};
  const auto run = [&](const auto& function, ThreadPool& pool) {
    const NarrowCopy narrow(output.map, Storage::kBf16);
    function({norm, reinterpret_cast<uint16_t*>(narrow.map().data)}, pool);
    narrow.WidenTo(output.map);
  };
  trial.Compare(
      absl::StrCat("length ", length), kOneStep, output.memory,
      [&](ThreadPool& pool) { run(ReferenceBf16Norm, pool); },
      [&](ThreadPool& pool) { run(kernel, pool); });
}

}  // namespace

KernelSlot<Bf16NormArgs>& Bf16NormSlot() {
  static auto* const slot =
      new KernelSlot<Bf16NormArgs>("bf16_norm", ReferenceBf16Norm, Bf16NormParity);
  return *slot;
}

KernelSlot<RowArgs>& RowsSlot() {
  static auto* const slot = new KernelSlot<RowArgs>("rows", ReferenceRows, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
