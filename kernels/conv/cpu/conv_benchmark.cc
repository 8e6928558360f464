#include "kernels/conv/cpu/benchmark_layers.h"
#include "kernels/conv/cpu/conv.h"
#include "libreyolo/base/cpu.h"

namespace libreyolo::kernels {
namespace {

void Time(benchmark::State& state, BenchmarkLayer layer, decltype(&GemmConv) make) {
  std::mt19937 random(1);
  const std::unique_ptr<Conv> conv = make(layer.Make(random));
  const RandomMap input(random, 1, layer.side, layer.side, layer.inputs);
  const RandomMap output(random, 1, layer.out_side(), layer.out_side(), layer.outputs);
  const ConvArgs args = {.inputs = {input.map}, .output = output.map};
  ThreadPool pool(kBenchmarkThreads);
  const ScopedFlushDenormals flush;
  for (auto _ : state) conv->Run(args, pool);
  layer.Report(state);
  state.SetLabel(std::string(conv->name()));
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const BenchmarkLayer& layer : kBenchmarkLayers) {
    benchmark::RegisterBenchmark(layer.Name() + "/fastest", Time, layer, FastestConv)
        ->UseRealTime();
    if (layer.size == 3 && layer.stride == 1 && layer.groups == 1) {
      benchmark::RegisterBenchmark(layer.Name() + "/gemm", Time, layer, GemmConv)->UseRealTime();
    }
  }
  benchmark::RegisterBenchmark("empty_job/pool", [](benchmark::State& state) {
    ThreadPool pool(kBenchmarkThreads);
    for (auto _ : state)
      pool.ParallelFor(16, [](int64_t index) { benchmark::DoNotOptimize(index); });
  })->UseRealTime();
  return true;
}();

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
