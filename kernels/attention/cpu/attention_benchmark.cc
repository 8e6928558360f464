#include "benchmark/benchmark.h"
#include "kernels/attention/cpu/attention.h"
#include "kernels/common/test_data.h"

namespace libreyolo::kernels {
namespace {

// Queries, keys and values are slices of one projection.
void Attention(benchmark::State& state, int batch, int tokens, int heads, int depth) {
  std::mt19937 random(1);
  const int width = heads * depth;
  const Tensor input = RandomTensor(random, {batch, tokens, 3, width});
  const Tensor output = RandomTensor(random, {batch, tokens, width});
  const auto slice = [&](int i) {
    return Heads::Dense(input.floats().data() + i * width, tokens, 3 * heads, depth);
  };
  const AttentionArgs args = {batch,    heads,
                              tokens,   tokens,
                              depth,    0.2f,
                              slice(0), slice(1),
                              slice(2), Heads::Dense(output.floats().data(), tokens, heads, depth)};
  ThreadPool pool(2);
  for (auto _ : state) TiledAttention(args, pool);
  state.counters["flops"] = {4.0 * batch * tokens * tokens * width,
                             benchmark::Counter::kIsIterationInvariantRate};
}

BENCHMARK_CAPTURE(Attention, deimv2_atto, 1, 100, 8, 8)->UseRealTime();
BENCHMARK_CAPTURE(Attention, dfine_n, 1, 400, 8, 16)->UseRealTime();
BENCHMARK_CAPTURE(Attention, rtdetr, 1, 300, 8, 32)->UseRealTime();
BENCHMARK_CAPTURE(Attention, rfdetr_n, 1, 580, 6, 64)->UseRealTime();
BENCHMARK_CAPTURE(Attention, swin_t, 64, 49, 3, 32)->UseRealTime();

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
