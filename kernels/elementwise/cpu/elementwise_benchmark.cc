#include "benchmark/benchmark.h"
#include "kernels/common/test_data.h"
#include "kernels/elementwise/cpu/elementwise.h"

namespace libreyolo::kernels {
namespace {

void Elementwise(benchmark::State& state, Function function, const Shape& shape,
                 const std::vector<int>& axes) {
  std::mt19937 random(1);
  const Tensor input = RandomTensor(random, shape), output = RandomTensor(random, shape);
  const View from = {input.floats().data(), Layout::RowMajor(shape).Permuted(axes)};
  const ElementwiseArgs args(function, from, from,
                             {output.floats().data(), Layout::RowMajor(from.layout.shape)});
  ThreadPool pool(2);
  for (auto _ : state) VectorElementwise(args, pool);
  state.SetItemsProcessed(state.iterations() * input.size());
}

BENCHMARK_CAPTURE(Elementwise, silu, Function::kSilu, Shape{6400, 64}, {0, 1})->UseRealTime();
BENCHMARK_CAPTURE(Elementwise, add, Function::kAdd, Shape{6400, 64}, {0, 1})->UseRealTime();
BENCHMARK_CAPTURE(Elementwise, yolox_focus, Function::kCopy, Shape{208, 2, 208, 2, 3},
                  {0, 2, 3, 1, 4})
    ->UseRealTime();

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
