#include "benchmark/benchmark.h"
#include "kernels/common/test_data.h"
#include "kernels/pool/cpu/pool.h"

namespace libreyolo::kernels {
namespace {

void Pool(benchmark::State& state, PoolArgs args, int side, int channels) {
  std::mt19937 random(1);
  const int out_side = (side + 2 * args.padding - args.window) / args.stride + 1;
  const RandomMap input(random, 1, side, side, channels),
      output(random, 1, out_side, out_side, channels);
  args.input = input.map;
  args.output = output.map;
  ThreadPool pool(2);
  for (auto _ : state) SeparablePool(args, pool);
  state.SetBytesProcessed(state.iterations() * std::ssize(input.memory.bytes()));
}

BENCHMARK_CAPTURE(Pool, yolo9_down, PoolArgs{Pooling::kAverage, 2, 1, 0}, 160, 32)->UseRealTime();
BENCHMARK_CAPTURE(Pool, yolox_spp, PoolArgs{Pooling::kMax, 13, 1, 6}, 13, 128)->UseRealTime();

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
