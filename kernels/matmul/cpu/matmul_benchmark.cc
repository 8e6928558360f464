#include "benchmark/benchmark.h"
#include "kernels/common/test_data.h"
#include "kernels/matmul/cpu/matmul.h"

namespace libreyolo::kernels {
namespace {

void DecoderScores(benchmark::State& state) {
  std::mt19937 random(1);
  const Tensor a = RandomTensor(random, {300, 8, 32}), b = RandomTensor(random, {32, 8, 300}),
               out = RandomTensor(random, {300, 8, 300});
  const auto heads = [](const Tensor& t) {
    return Heads::Dense(t.floats().data(), t.shape()[0], 8, t.shape()[2]);
  };
  ThreadPool pool(2);
  for (auto _ : state) VectorMatMul({1, 8, 300, 32, 300, heads(a), heads(b), heads(out)}, pool);
  state.SetItemsProcessed(state.iterations() * out.size());
}

BENCHMARK(DecoderScores)->UseRealTime();

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
