#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"
#include "kernels/matmul/matmul.h"

namespace libreyolo::kernels {
namespace {

// Each fp32 addition rounds by up to 2^-24 of the partial sum. The partial sum of k random products
// is about sqrt(k) / 3, and the rounding errors add up like a random walk, so their total has a
// deviation of about terms * 2^-24 / 10. The tolerance is five times that. In short sums single
// roundings dominate, which the floor covers.
double ToleranceFor(int terms) { return std::max(2e-6, terms * 0x1p-24 / 2); }

void Parity(Trial& trial, const KernelSlot<MatMulArgs>::Function& kernel) {
  MatMulArgs args = {2, trial.Pick({1, 3}), trial.Pick({1, 4, 7, 9, 200}),
                     trial.Pick({1, 5, 32, 65, 100}), trial.Size({1, 7, 16, 17, 70})};
  if (trial.round() % 4 == 3) {  // As long as a transformer's sums over its tokens.
    args.rows = trial.Pick({1, 7});
    args.inner = trial.Size({33, 145, 577, 3601});
  }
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
      absl::StrCat(args.rows, "x", args.inner, "x", args.columns), ToleranceFor(args.inner),
      memory[0], [&](ThreadPool& pool) { ReferenceMatMul(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

}  // namespace

KernelSlot<MatMulArgs>& MatMulSlot() {
  static auto* const slot = new KernelSlot<MatMulArgs>("matmul", ReferenceMatMul, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
