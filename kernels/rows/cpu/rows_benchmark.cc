#include "benchmark/benchmark.h"
#include "kernels/common/test_data.h"
#include "kernels/rows/cpu/rows.h"

namespace libreyolo::kernels {
namespace {

void Rows(benchmark::State& state, RowFunction function, int rows, int length, int k = 1) {
  std::mt19937 random(1);
  const Tensor input = RandomTensor(random, {rows, length}),
               output = RandomTensor(random, {rows, length});
  const float* x = input.floats().data();
  RowArgs args = {function, rows, length, x, length, output.floats().data(), 0, x, x, 1e-5f, k};
  args.output_stride = args.output_length();
  ThreadPool pool(2);
  for (auto _ : state) VectorRows(args, pool);
  state.SetBytesProcessed(state.iterations() * std::ssize(input.bytes()));
}

BENCHMARK_CAPTURE(Rows, sample_weights, RowFunction::kSoftmax, 2400, 12)->UseRealTime();
BENCHMARK_CAPTURE(Rows, box_bins, RowFunction::kSoftmax, 1200, 33)->UseRealTime();
BENCHMARK_CAPTURE(Rows, likeliest_bins, RowFunction::kTopValues, 1200, 33, 4)->UseRealTime();
BENCHMARK_CAPTURE(Rows, vit_norm, RowFunction::kLayerNorm, 580, 384)->UseRealTime();
BENCHMARK_CAPTURE(Rows, best_class, RowFunction::kMax, 8400, 80)->UseRealTime();
BENCHMARK_CAPTURE(Rows, best_anchors, RowFunction::kTopIndices, 1, 8400, 300)->UseRealTime();

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
