
#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"
#include "kernels/pool/pool.h"

namespace libreyolo::kernels {
namespace {

void Parity(Trial& trial, const KernelSlot<PoolArgs>::Function& kernel) {
  constexpr PoolArgs kKinds[] = {{Pooling::kAverage, 2, 1, 0}, {Pooling::kAverage, 3, 2, 1},
                                 {Pooling::kAverage, 2, 2, 0}, {Pooling::kMax, 2, 1, 0},
                                 {Pooling::kMax, 3, 2, 1},     {Pooling::kMax, 5, 1, 2},
                                 {Pooling::kMax, 13, 1, 6}};
  PoolArgs args = kKinds[trial.round() % std::size(kKinds)];
  const int channels = trial.Size({1, 7, 8, 16, 17, 40});
  const int height = trial.Pick({2, 3, 5, 10}), width = trial.Pick({2, 3, 8, 21});
  args.trailing_zeros = args.padding == 0 && trial.Pick({false, true});
  const auto out = [&](int side) {
    return (side + 2 * args.padding + args.trailing_zeros - args.window) / args.stride + 1;
  };
  const RandomMap input(trial.random(), 2, height, width, channels, trial.Pick({0, 1}));
  const RandomMap output(trial.random(), 2, out(height), out(width), channels, 3);
  args.input = input.map;
  args.output = output.map;
  const double tolerance = args.kind == Pooling::kMax ? 0 : 2e-7;  // An average reorders its sum.
  trial.Compare(
      absl::StrCat("window ", args.window, ", ", channels, " channels"), tolerance, output.memory,
      [&](ThreadPool& pool) { ReferencePool(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

}  // namespace

KernelSlot<PoolArgs>& PoolSlot() {
  static auto* const slot = new KernelSlot<PoolArgs>("pool", ReferencePool, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
