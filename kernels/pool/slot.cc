
#include "absl/strings/str_cat.h"
#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"
#include "kernels/pool/pool.h"

namespace libreyolo::kernels {
namespace {

struct RandomPool {
  RandomPool(Trial& trial, PoolArgs kind, int repeats) : args(kind) {
    const int channels = trial.Size({1, 7, 8, 16, 17, 40});
    const int height = trial.Pick({2, 3, 5, 10}), width = trial.Pick({2, 3, 8, 21});
    args.trailing_zeros = args.padding == 0 && args.window > 1 && trial.Pick({false, true});
    const auto out = [&](int side) {
      return repeats *
             ((side + 2 * args.padding + args.trailing_zeros - args.window) / args.stride + 1);
    };
    const RandomMap from(trial.random(), 2, height, width, channels, trial.Pick({0, 1}));
    const RandomMap to(trial.random(), 2, out(height), out(width), channels, 3);
    args.input = from.map;
    args.output = to.map;
    input = from.memory;
    output = to.memory;
    description = absl::StrCat("window ", args.window, ", ", channels, " channels");
  }

  PoolArgs args;
  Tensor input, output;
  std::string description;
};

constexpr PoolArgs kKinds[] = {{Pooling::kAverage, 2, 1, 0}, {Pooling::kAverage, 3, 2, 1},
                               {Pooling::kAverage, 2, 2, 0}, {Pooling::kMax, 2, 1, 0},
                               {Pooling::kMax, 3, 2, 1},     {Pooling::kMax, 5, 1, 2},
                               {Pooling::kMax, 13, 1, 6}};

void Parity(Trial& trial, const KernelSlot<PoolArgs>::Function& kernel) {
  const RandomPool made(trial, kKinds[trial.round() % std::size(kKinds)], 1);
  const PoolArgs& args = made.args;
  const double tolerance = args.kind == Pooling::kMax ? 0 : 2e-7;  // An average reorders its sum.
  trial.Compare(
      made.description, tolerance, made.output,
      [&](ThreadPool& pool) { ReferencePool(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

void NarrowParity(Trial& trial, const KernelSlot<NarrowPoolArgs>::Function& kernel) {
  using enum Storage;
  constexpr float kLeastFactor = 100;
  const size_t kind = trial.round() % (std::size(kKinds) + 2);
  const bool copies = kind >= std::size(kKinds);
  const int repeats = copies ? trial.Pick({1, 2, 3}) : 1;
  const RandomPool made(trial, copies ? PoolArgs() : kKinds[kind], repeats);
  const bool selects = made.args.kind == Pooling::kMax;
  const Storage to = trial.Pick({kFloat, kBf16, kByte});
  const Storage from = trial.Pick(
      {kFloat, kBf16, to == kByte && selects && !made.args.trailing_zeros ? kByte : kBf16});
  CodingTable coding;
  for (int c = 0; c < made.args.input.channels; ++c) {
    coding.factors.push_back(kLeastFactor * trial.Pick({1.0f, 3.0f}));
    coding.zeros.push_back(trial.Pick({0, 37, 255}));
  }
  const NarrowCopy input(made.args.input, from, coding.From(0));
  const auto run = [&](const auto& function, ThreadPool& pool) {
    const NarrowCopy output(made.args.output, to, coding.From(0));
    NarrowPoolArgs args = {made.args, repeats};
    args.pool.input = input.map();
    args.pool.output = output.map();
    function(args, pool);
    output.WidenTo(made.args.output);
  };
  // The order of an average's sum may move it to the next step.
  const double step = to == kByte ? 1.001 / kLeastFactor : to == kBf16 ? 0x1p-8 : 2e-7;
  trial.Compare(
      made.description, selects ? 0 : step, made.output,
      [&](ThreadPool& pool) { run(ReferenceNarrowPool, pool); },
      [&](ThreadPool& pool) { run(kernel, pool); });
}

}  // namespace

KernelSlot<NarrowPoolArgs>& NarrowPoolSlot() {
  static auto* const slot =
      new KernelSlot<NarrowPoolArgs>("narrow_pool", ReferenceNarrowPool, NarrowParity);
  return *slot;
}

KernelSlot<PoolArgs>& PoolSlot() {
  static auto* const slot = new KernelSlot<PoolArgs>("pool", ReferencePool, Parity);
  return *slot;
}

}  // namespace libreyolo::kernels
