// Layers of real models, for the convolution benchmarks.
#ifndef KERNELS_CONV_CPU_BENCHMARK_LAYERS_H_
#define KERNELS_CONV_CPU_BENCHMARK_LAYERS_H_

#include <string>

#include "absl/strings/str_format.h"
#include "benchmark/benchmark.h"
#include "kernels/common/test_data.h"
#include "kernels/conv/conv.h"

namespace libreyolo::kernels {

inline constexpr int kBenchmarkThreads = 2;

struct BenchmarkLayer {
  int side, inputs, outputs, size = 1, stride = 1, groups = 1;

  int out_side() const { return side / stride; }

  std::string Name() const {
    return absl::StrFormat("%dx%d_s%d_g%d_%dto%d_at%d", size, size, stride, groups, inputs, outputs,
                           side);
  }

  ConvLayer Make(std::mt19937& random) const {
    return {.weights = RandomTensor(random, {outputs, inputs / groups, size, size}, 0.1f),
            .bias = RandomTensor(random, {outputs}),
            .stride = stride,
            .padding = size / 2,
            .groups = groups,
            .response = {Activation::kSilu}};
  }

  // Counts the plain algorithm's operations, so Winograd can pass the machine's peak.
  void Report(benchmark::State& state) const {
    state.counters["FLOP"] = {
        2.0 * out_side() * out_side() * outputs * inputs / groups * size * size,
        benchmark::Counter::kIsIterationInvariantRate};
  }
};

inline constexpr BenchmarkLayer kBenchmarkLayers[] = {
    // YOLOX-n.
    {208, 12, 16, 3},
    {104, 32, 32},
    {52, 64, 64},
    {26, 128, 128},
    {13, 512, 256},
    {208, 16, 16, 3, 2, 16},
    {52, 64, 64, 3, 1, 64},
    // YOLO9-t.
    {640, 3, 16, 3, 2},
    {320, 16, 32, 3, 2},
    {80, 64, 96, 3, 2},
    {160, 64, 32},
    {160, 16, 16, 3},
    {80, 16, 16, 3},
    {80, 64, 144, 3},
    {40, 24, 24, 3},
    {20, 32, 32, 3},
    // YOLO9-s and larger.
    {80, 128, 128, 3},
    {40, 256, 256, 3},
    {20, 512, 512, 3},
    {40, 1024, 512},
};

}  // namespace libreyolo::kernels

#endif  // KERNELS_CONV_CPU_BENCHMARK_LAYERS_H_
