#include "benchmark/benchmark.h"
#include "kernels/common/test_data.h"
#include "kernels/norm/cpu/norm.h"

namespace libreyolo::kernels {
namespace {

void Pass(benchmark::State& state) {
  constexpr int kRows = 1024, kChannels = 64;
  std::mt19937 random(1);
  const Tensor input = RandomTensor(random, {kRows, kChannels}),
               output = RandomTensor(random, {kRows, kChannels});
  const float* x = input.floats().data();
  const NormArgs args = {static_cast<NormPass>(state.range(0)),
                         Activation::kSilu,
                         kRows,
                         kChannels,
                         x,
                         x,
                         kChannels,
                         x,
                         x,
                         x,
                         x,
                         x,
                         output.floats().data()};
  for (auto _ : state) VectorNorm(args);
  state.SetItemsProcessed(state.iterations() * input.size());
}
BENCHMARK(Pass)->DenseRange(0, 3);

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
