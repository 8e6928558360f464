#include "kernels/quant/simulate/simulate.h"

#include <algorithm>

#include "kernels/common/test_data.h"
#include "kernels/gate/trial.h"

namespace libreyolo::kernels {

using quant::Code;

void ReferenceSimulate(const quant::Simulation& given, ThreadPool&) {
  quant::Simulation job = given;
  for (long row = 0; row < job.rows && given.quantizer.tensor_amax < 0; ++row) {
    job.quantizer.tensor_amax = std::max(
        job.quantizer.tensor_amax, quant::Amax(job.input + row * job.input_stride, job.columns));
  }
  for (long index = 0; index < job.rows * job.blocks(); ++index) SimulateBlock(job, index);
}

quant::Quantizer AnyQuantizer(const Trial& trial) {
  constexpr quant::Quantizer kAll[] = {{},
                                       {.scale = 0.25f, .zero_point = -3},
                                       {Code::kE4M3},
                                       {Code::kGroupedInt, 128, 4},
                                       {Code::kGroupedInt, 64, 2},
                                       {Code::kNvfp4, 16},
                                       {Code::kMxfp4, 32}};
  return kAll[trial.round() % std::size(kAll)];
}

void CompareSimulation(Trial& trial, quant::Quantizer quantizer,
                       const SimulateSlot::Function& kernel) {
  const int rows = trial.Size({1, 2, 9, 70}), columns = trial.Size({1, 3, 15, 16, 33, 130, 300}),
            stride = columns + trial.Pick({0, 3});
  const Tensor input =
      RandomTensor(trial.random(), {rows, stride}, trial.Pick({1e-39f, 1e-4f, 6.0f, 60.0f, 1e30f}));
  for (float& value : input.floats()) {  // Eighths make ties.
    if (trial.round() % 2) value = std::rint(value * 8) / 8;
    if (trial.random()() % 16 == 0) value = trial.Pick({0.0f, -0.0f, 1e-41f});
  }
  const Tensor output = RandomTensor(trial.random(), input.shape()),
               gradient = RandomTensor(trial.random(), input.shape());
  const Tensor scales = RandomTensor(trial.random(), input.shape(), 0.1f);
  const bool takes_scales = quantizer.code != Code::kNvfp4 && quantizer.code != Code::kMxfp4;
  const quant::Simulation job = {
      quantizer,
      rows,
      columns,
      input.floats().data(),
      output.floats().data(),
      stride,
      stride,
      takes_scales && trial.round() % 5 == 4 ? scales.floats().data() : nullptr,
      trial.round() % 3 == 2 ? gradient.floats().data() : nullptr};
  trial.Compare(
      job.output_gradient ? "backward" : "forward", 0, output,
      [&](ThreadPool& pool) { ReferenceSimulate(job, pool); },
      [&](ThreadPool& pool) { kernel(job, pool); });
}

SimulateSlot& Int8PerChannelSlot() {
  static auto* const slot =
      new SimulateSlot("fake_quant_int8_per_channel", ReferenceSimulate,
                       [](Trial& trial, const SimulateSlot::Function& kernel) {
                         CompareSimulation(trial, {Code::kInt8}, kernel);
                       });
  return *slot;
}

SimulateSlot& Int8AffineSlot() {
  static auto* const slot = new SimulateSlot(
      "fake_quant_int8_affine", ReferenceSimulate,
      [](Trial& trial, const SimulateSlot::Function& kernel) {
        CompareSimulation(
            trial, {.scale = 0.25f, .zero_point = trial.Pick({-128.0f, -3.0f, 0.0f, 127.0f})},
            kernel);
      });
  return *slot;
}

SimulateSlot& Fp8Slot() {
  static auto* const slot = new SimulateSlot(
      "fake_quant_fp8", ReferenceSimulate, [](Trial& trial, const SimulateSlot::Function& kernel) {
        CompareSimulation(trial, {.code = Code::kE4M3, .scale = trial.Pick({0.0f, 0.125f, 0.013f})},
                          kernel);
      });
  return *slot;
}

SimulateSlot& IntGroupedSlot() {
  static auto* const slot = new SimulateSlot(
      "fake_quant_int_grouped", ReferenceSimulate,
      [](Trial& trial, const SimulateSlot::Function& kernel) {
        CompareSimulation(trial, {Code::kGroupedInt, trial.Pick({64, 128, 7}), trial.Pick({2, 4})},
                          kernel);
      });
  return *slot;
}

SimulateSlot& Nvfp4WeightSlot() {
  static auto* const slot = new SimulateSlot(
      "fake_quant_nvfp4_weight", ReferenceSimulate,
      [](Trial& trial, const SimulateSlot::Function& kernel) {
        CompareSimulation(
            trial,
            {.code = Code::kNvfp4, .block = 16, .tensor_amax = trial.Pick({0.0f, 42.0f, 2688.0f})},
            kernel);
      });
  return *slot;
}

SimulateSlot& Nvfp4DynamicSlot() {
  static auto* const slot =
      new SimulateSlot("fake_quant_nvfp4_dynamic", ReferenceSimulate,
                       [](Trial& trial, const SimulateSlot::Function& kernel) {
                         CompareSimulation(trial, {Code::kNvfp4, 16}, kernel);
                       });
  return *slot;
}

SimulateSlot& Mxfp4WeightSlot() {
  static auto* const slot =
      new SimulateSlot("fake_quant_mxfp4_weight", ReferenceSimulate,
                       [](Trial& trial, const SimulateSlot::Function& kernel) {
                         CompareSimulation(trial, {Code::kMxfp4, 32}, kernel);
                       });
  return *slot;
}

SimulateSlot& Mxfp4DynamicSlot() {
  static auto* const slot =
      new SimulateSlot("fake_quant_mxfp4_dynamic", ReferenceSimulate,
                       [](Trial& trial, const SimulateSlot::Function& kernel) {
                         CompareSimulation(trial, {Code::kMxfp4, 32}, kernel);
                       });
  return *slot;
}

SimulateSlot& WeightSlot(const quant::Quantizer& quantizer) {
  if (quantizer.code == Code::kInt8) return Int8PerChannelSlot();
  if (quantizer.code == Code::kE4M3) return Fp8Slot();
  if (quantizer.code == Code::kGroupedInt) return IntGroupedSlot();
  return quantizer.code == Code::kNvfp4 ? Nvfp4WeightSlot() : Mxfp4WeightSlot();
}

SimulateSlot& InputSlot(const quant::Quantizer& quantizer) {
  if (quantizer.code == Code::kInt8) return Int8AffineSlot();
  if (quantizer.code == Code::kE4M3) return Fp8Slot();
  return quantizer.code == Code::kNvfp4 ? Nvfp4DynamicSlot() : Mxfp4DynamicSlot();
}

}  // namespace libreyolo::kernels
