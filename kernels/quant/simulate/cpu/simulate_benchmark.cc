#include <benchmark/benchmark.h>

#include "kernels/common/test_data.h"
#include "kernels/quant/simulate/cpu/simulate.h"
#include "quant/recipes.h"

namespace libreyolo::kernels {
namespace {

void LargeWeight(benchmark::State& state) {
  const quant::Recipe& recipe = quant::Recipes()[state.range()];
  std::mt19937 random(1);
  const Tensor weight = RandomTensor(random, {4096, 4096});
  ThreadPool pool(2);
  for (auto _ : state) {
    const Tensor output =
        Tensor::Uninitialized(DType::kFloat32, weight.shape());  // As PyTorch does.
    VectorSimulate({recipe.weights, 4096, 4096, weight.floats().data(), output.floats().data()},
                   pool);
  }
  state.SetLabel(std::string(recipe.name));
}
BENCHMARK(LargeWeight)->DenseRange(2, 8)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
