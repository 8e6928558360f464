#include <algorithm>
#include <random>
#include <vector>

#include "benchmark/benchmark.h"
#include "kernels/resize/cpu/resize.h"

namespace libreyolo::kernels {
namespace {

void ResizePhoto(benchmark::State& state, ResizeFilter filter) {
  const auto argument = [&](int index) { return static_cast<int>(state.range(index)); };
  const int width = argument(0), height = argument(1), new_width = argument(2);
  const int new_height = height * new_width / width;
  std::vector<uint8_t> pixels(3 * width * height);
  std::ranges::generate(pixels, std::mt19937(1));
  std::vector<float> resized(3 * new_width * new_height);
  ThreadPool pool(argument(3));
  for (auto _ : state) {
    VectorResize({filter,
                  {pixels.data(), width, height, 3 * width},
                  {resized.data(), new_width, new_height, 3 * new_width, 255}},
                 pool);
    benchmark::ClobberMemory();
  }
}

void PhotoSizes(benchmark::Benchmark* benchmark) {
  benchmark->ArgNames({"width", "height", "new_width", "threads"});
  benchmark->Unit(benchmark::kMillisecond)->UseRealTime();
  for (const int threads : {1, 2}) {
    benchmark->Args({640, 480, 416, threads})->Args({640, 480, 640, threads});
    benchmark->Args({1920, 1080, 640, threads})->Args({4032, 3024, 640, threads});
  }
}

BENCHMARK_CAPTURE(ResizePhoto, pillow, ResizeFilter::kPillowBilinear)->Apply(PhotoSizes);
BENCHMARK_CAPTURE(ResizePhoto, opencv, ResizeFilter::kOpenCvBilinear)->Apply(PhotoSizes);

}  // namespace
}  // namespace libreyolo::kernels

BENCHMARK_MAIN();
