#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"
#include "kernels/matmul/matmul.h"

namespace libreyolo::kernels {
namespace {

constexpr double kTolerance = 2e-6;  // The sum is in single precision.

void Parity(Trial& trial, const KernelSlot<MatMulArgs>::Function& kernel) {
  MatMulArgs args = {2, trial.Pick({1, 3}), trial.Pick({1, 4, 7, 9, 200}),
                     trial.Pick({1, 5, 32, 65}), trial.Size({1, 7, 16, 17, 70})};
  std::vector<Tensor> memory;
  const auto matrices = [&](int rows, int columns) {
    const int stride = columns + trial.Pick({0, 3});
    memory.push_back(RandomTensor(trial.random(), {args.batch, rows, args.heads, stride}));
    return Heads::Dense(memory.back().floats().data(), rows, args.heads, stride);
  };
  args.output = matrices(args.rows, args.columns);
  args.left = matrices(args.rows, args.inner);
  args.right = matrices(args.inner, args.columns);
  trial.Compare(
      absl::StrCat(args.rows, "x", args.inner, "x", args.columns), kTolerance, memory[0],
      [&](ThreadPool& pool) { ReferenceMatMul(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

}  // namespace

KernelSlot<MatMulArgs>& MatMulSlot() {
  static auto* const slot = new KernelSlot<MatMulArgs>("matmul", ReferenceMatMul, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
