#include "benchmark/benchmark.h"
#include "kernels/common/test_data.h"
#include "kernels/expectation/cpu/expectation.h"

namespace libreyolo::kernels {
namespace {

void Yolo9Boxes(benchmark::State& state) {
  std::mt19937 random(1);
  const RandomMap logits(random, 1, 80, 80, 64), distances(random, 1, 80, 80, 4);
  ThreadPool pool(2);
  for (auto _ : state) VectorExpectation({logits.map, distances.map}, pool);
  state.SetItemsProcessed(state.iterations() * logits.memory.size());
}

BENCHMARK(Yolo9Boxes)->UseRealTime();

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
