// Adds oneDNN to conv_benchmark.cc: the same layers, in its preferred layouts, with SiLU fused.
#include <omp.h>

#include "kernels/conv/cpu/benchmark_layers.h"
#include "oneapi/dnnl/dnnl.hpp"

namespace libreyolo::kernels {
namespace {

void Time(benchmark::State& state, BenchmarkLayer layer) {
  using dnnl::memory;
  omp_set_num_threads(kBenchmarkThreads);
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const auto any = [](const memory::dims& dims) {
    return memory::desc(dims, memory::data_type::f32, memory::format_tag::any);
  };
  memory::dims weights = {layer.outputs / layer.groups, layer.inputs / layer.groups, layer.size,
                          layer.size};
  if (layer.groups > 1) weights.insert(weights.begin(), layer.groups);
  dnnl::post_ops silu;
  silu.append_eltwise(dnnl::algorithm::eltwise_swish, 1, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(silu);
  const memory::dims padding(2, layer.size / 2);
  const dnnl::convolution_forward::primitive_desc description(
      engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_auto,
      any({1, layer.inputs, layer.side, layer.side}), any(weights), any({layer.outputs}),
      any({1, layer.outputs, layer.out_side(), layer.out_side()}), {layer.stride, layer.stride},
      padding, padding, attributes);

  std::mt19937 random(1);
  std::vector<Tensor> operands;
  const auto filled = [&](const memory::desc& layout) {
    operands.push_back(RandomTensor(random, {static_cast<int64_t>(layout.get_size() / 4)}, 0.1f));
    return memory(layout, engine, operands.back().floats().data());
  };
  const std::unordered_map<int, memory> args = {
      {DNNL_ARG_SRC, filled(description.src_desc())},
      {DNNL_ARG_WEIGHTS, filled(description.weights_desc())},
      {DNNL_ARG_BIAS, filled(description.bias_desc())},
      {DNNL_ARG_DST, filled(description.dst_desc())}};
  const dnnl::convolution_forward conv(description);
  for (auto _ : state) {
    conv.execute(stream, args);
    stream.wait();
  }
  layer.Report(state);
  state.SetLabel(description.impl_info_str());
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const BenchmarkLayer& layer : kBenchmarkLayers) {
    benchmark::RegisterBenchmark(layer.Name() + "/onednn", Time, layer)->UseRealTime();
  }
  benchmark::RegisterBenchmark("empty_job/openmp", [](benchmark::State& state) {
    for (auto _ : state) {
#pragma omp parallel for num_threads(kBenchmarkThreads)
      for (int index = 0; index < 16; ++index) benchmark::ClobberMemory();
    }
  })->UseRealTime();
  return true;
}();

}  // namespace
}  // namespace libreyolo::kernels
