#include "benchmark/benchmark.h"
#include "kernels/common/test_data.h"
#include "kernels/deform/cpu/deform.h"

namespace libreyolo::kernels {
namespace {

void Deform(benchmark::State& state, DeformShape shape) {
  std::mt19937 random(1);
  const int rows = shape.queries * shape.heads;
  const Tensor value = RandomTensor(random, {shape.tokens, shape.heads, shape.depth});
  const Tensor locations = RandomTensor(random, {rows, shape.points(), 2}, 0.5f);
  const Tensor weights = RandomTensor(random, {rows, shape.points()});
  const Tensor output = RandomTensor(random, {rows, shape.depth});
  for (float& location : locations.floats()) location += 0.5f;
  std::vector<float> by_value(value.size()), by_location(locations.size()),
      by_weight(weights.size());
  const DeformBackwardArgs args = {
      {shape, Heads::Dense(value.floats().data(), shape.tokens, shape.heads, shape.depth),
       locations.floats().data(), weights.floats().data(), output.floats().data()},
      output.floats().data(),
      by_value.data(),
      by_location.data(),
      by_weight.data()};
  ThreadPool pool(2);
  for (auto _ : state) {
    state.range(0) ? VectorDeformBackward(args, pool) : VectorDeform(args.forward, pool);
  }
}

void BothWays(benchmark::Benchmark* benchmark) {
  benchmark->ArgName("backward")->DenseRange(0, 1)->UseRealTime();
}

BENCHMARK_CAPTURE(Deform, deimv2_atto, DeformShape{1, 500, 100, 8, 8, {{20, 20, 4}, {10, 10, 2}}})
    ->Apply(BothWays);
BENCHMARK_CAPTURE(Deform, dfine_n, DeformShape{1, 2000, 300, 8, 16, {{40, 40, 6}, {20, 20, 6}}})
    ->Apply(BothWays);
BENCHMARK_CAPTURE(Deform, dfine_s,
                  DeformShape{1, 8400, 300, 8, 32, {{80, 80, 3}, {40, 40, 6}, {20, 20, 3}}})
    ->Apply(BothWays);
BENCHMARK_CAPTURE(Deform, rfdetr_n, DeformShape{1, 576, 300, 16, 16, {{24, 24, 2}}})
    ->Apply(BothWays);

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
