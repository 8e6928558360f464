#include <benchmark/benchmark.h>

#include "kernels/common/test_data.h"
#include "kernels/quant/execute/cpu/execute.h"

namespace libreyolo::kernels {
namespace {

// Arguments: the side of the map, the channels and the side of the filter.
void Int8(benchmark::State& state) {
  const int side = static_cast<int>(state.range(0)), channels = static_cast<int>(state.range(1)),
            size = static_cast<int>(state.range(2));
  std::mt19937 random(1);
  const ConvLayer layer = {.weights = RandomTensor(random, {channels, channels, size, size}),
                           .bias = RandomTensor(random, {channels}),
                           .padding = size / 2,
                           .response = {Activation::kSilu}};
  const std::unique_ptr<Conv> conv = Int8Conv({layer, {.scale = 0.01f}});
  const RandomMap input(random, 1, side, side, channels), output(random, 1, side, side, channels);
  ThreadPool pool(2);
  for (auto _ : state) conv->Run({{input.map}, output.map}, pool);
  state.SetItemsProcessed(state.iterations() * 2 * side * side * layer.weights.size());
}
BENCHMARK(Int8)->ArgsProduct({{20, 80}, {32, 128}, {1, 3}})->UseRealTime();

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
