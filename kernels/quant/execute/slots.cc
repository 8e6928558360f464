#include <algorithm>

#include "kernels/common/test_data.h"
#include "kernels/conv/parity.h"
#include "kernels/gate/trial.h"
#include "kernels/quant/execute/execute.h"

namespace libreyolo::kernels {
namespace {

using quant::Code;
using quant::PackedWeight;

// Only where floats are summed, or an activation is approximated. Integer sums must be exact.
constexpr double kTolerance = 3e-6;

// Two layers that pass bytes.
class Chain final : public Conv {
 public:
  Chain(std::unique_ptr<Conv> first, std::unique_ptr<Conv> second)
      : first_(std::move(first)), second_(std::move(second)) {}

  std::string_view name() const override { return "chain"; }

  void Run(const ConvArgs& args, ThreadPool& pool) const override {
    std::mt19937 random(1);
    const RandomMap between(random, args.output.batch, args.output.height, args.output.width,
                            args.output.channels);
    first_->Run({args.inputs, between.map}, pool);
    second_->Run({{between.map}, args.output}, pool);
  }

 private:
  std::unique_ptr<Conv> first_, second_;
};

void Int8Parity(Trial& trial, const ConvFactorySlot<Int8Layer>::Function& kernel) {
  Int8Layer int8 = {
      AnyConvLayer(trial),
      {.scale = trial.Pick({0.004f, 0.01f}), .zero_point = trial.Pick({-128.0f, -20.0f, 127.0f})}};
  const ConvShape shape(int8.layer);
  const bool exact = trial.round() % 3 != 0;
  if (exact) int8.layer.response = {};
  std::optional<Int8Layer> next;
  if (exact && shape.out_channels > 1 && !shape.depthwise() && trial.round() % 5 < 2) {
    int8.writes_bytes = {.scale = 0.02f, .zero_point = 9};
    next = {{RandomTensor(trial.random(), {shape.out_channels, shape.out_channels, 1, 1}),
             int8.layer.bias},
            *int8.writes_bytes,
            true};
  }
  const auto make = [&](const auto& factory) -> std::unique_ptr<Conv> {
    return next ? std::make_unique<Chain>(factory(int8), factory(*next)) : factory(int8);
  };
  CompareConvs(
      trial, shape, shape.out_channels,
      shape.groups == 1 ? std::min(shape.in_channels, trial.Pick({1, 3})) : 1,
      exact ? 0 : kTolerance, *make(ReferenceInt8Conv), [&] { return make(kernel); }, !exact);
}

// Its sums are exact, so that the rounding of the next layer's input is too.
ConvLayer ExactDepthwiseLayer(Trial& trial, int channels) {
  ConvLayer layer = RandomDepthwiseLayer(trial, channels);
  layer.response = {trial.Pick({Activation::kNone, Activation::kRelu})};
  layer.allow_bf16 = false;
  std::ranges::fill(layer.bias.floats(), 0);
  std::ranges::fill(layer.weights.floats(), 0);
  const int64_t taps = ConvShape(layer).taps();
  for (int c = 0; c < channels; ++c)
    layer.weights.floats()[c * taps + trial.random()() % taps] = trial.Pick({1.0f, -0.5f, 2.0f});
  return layer;
}

void ScaledInt8Parity(Trial& trial, const ConvFactorySlot<ScaledInt8Layer>::Function& kernel) {
  constexpr double kWinogradTolerance = 2e-5, kRoughTolerance = 3e-4;  // As for float layers.
  ScaledInt8Layer int8 = {
      AnyConvLayer(trial),
      {.scale = trial.Pick({0.004f, 0.01f}), .zero_point = trial.Pick({-128.0f, -20.0f, 127.0f})}};
  const ConvShape shape(int8.layer);
  const bool joins = shape.pointwise() && shape.groups == 1;
  if (joins && trial.Pick({false, true})) int8.input = {};
  if (joins && trial.Pick({false, false, true}))
    int8.depthwise = ExactDepthwiseLayer(trial, shape.in_channels);
  for (int c = trial.Pick({0, shape.in_channels, shape.in_channels}); c > 0; --c)
    int8.input_factors.push_back(trial.Pick({0.6f, 1.0f, 1.7f}));
  if (trial.Pick({false, false, true})) int8.weight_scales.assign(shape.out_channels, 0.02f);
  const bool exact = trial.round() % 3 != 0;
  if (exact) int8.layer.response = {};
  int8.allow_float_sums = !exact && shape.same_3x3() && !shape.depthwise();
  int8.layer.rough_activation = !exact && trial.Pick({false, true});
  const double tolerance = exact                         ? 0
                           : int8.layer.rough_activation ? kRoughTolerance
                           : int8.allow_float_sums       ? kWinogradTolerance
                                                         : kTolerance;
  const ConvShape first(int8.depthwise.value_or(int8.layer));
  const int sources =
      joins && !int8.depthwise ? std::min(shape.in_channels, trial.Pick({1, 2, 3})) : 1;
  const std::unique_ptr<Conv> reference = ReferenceScaledInt8Conv(int8);
  const auto make = [&] { return kernel(int8); };
  const CodingTable coding = int8.InputCoding();
  if (trial.round() % 5 < 2 || !make()->narrow_maps().writes)
    return CompareConvs(trial, first, shape.out_channels, sources, tolerance, *reference, make,
                        !exact);
  CompareNarrowConvs(trial, first, shape.out_channels, sources, tolerance, *reference, make,
                     int8.input.scale != 0 && !int8.depthwise ? &coding : nullptr);
}

PackedWeight RandomWeight(Trial& trial, const quant::Quantizer& quantizer) {
  return PackedWeight::Of(
      RandomTensor(trial.random(), {trial.Size({1, 7, 16, 33, 150}), trial.Size({1, 5, 32, 130})},
                   0.2f),
      quantizer);
}

ConvLayer Widened(const PackedLayer& layer) {
  const Shape& shape = layer.weights->shape;
  return {.weights = layer.weights->Unpacked().Reshaped({shape[0], shape[1], 1, 1}),
          .bias = layer.bias,
          .response = layer.response};
}

void PackedParity(Trial& trial, const ConvFactorySlot<PackedLayer>::Function& kernel) {
  const auto weights = std::make_shared<PackedWeight>(
      RandomWeight(trial, trial.Pick<quant::Quantizer>({{Code::kGroupedInt, 128, 4},
                                                        {Code::kGroupedInt, 64, 2},
                                                        {Code::kNvfp4, 16, 4},
                                                        {Code::kMxfp4, 32, 4}})));
  const PackedLayer layer = {weights,
                             RandomTensor(trial.random(), {weights->shape[0]}),
                             {trial.Pick({Activation::kNone, Activation::kGelu})}};
  const ConvShape shape(Widened(layer));
  CompareConvs(trial, shape, shape.out_channels, std::min(shape.in_channels, trial.Pick({1, 2})),
               kTolerance, *ReferenceConv(Widened(layer)), [&] { return kernel(layer); });
}

void ReferenceUnpack(const UnpackArgs& args, ThreadPool&) {
  std::ranges::copy(args.weights->Unpacked().floats(), args.output);
}

template <Code kCode>
void UnpackParity(Trial& trial, const KernelSlot<UnpackArgs>::Function& kernel) {
  const PackedWeight weights = RandomWeight(
      trial,
      {kCode, kCode == Code::kNvfp4 ? 16 : 64, kCode == Code::kNvfp4 ? 4 : trial.Pick({2, 4})});
  const Tensor output = Tensor::Zeros(DType::kFloat32, weights.shape);
  const UnpackArgs args = {&weights, output.floats().data()};
  trial.Compare(
      ShapeText(weights.shape), 0, output, [&](ThreadPool& pool) { ReferenceUnpack(args, pool); },
      [&](ThreadPool& pool) { kernel(args, pool); });
}

}  // namespace

ConvFactorySlot<Int8Layer>& Int8ConvSlot() {
  static auto* const slot =
      new ConvFactorySlot<Int8Layer>("int8_conv", ReferenceInt8Conv, Int8Parity);
  return *slot;
}

ConvFactorySlot<ScaledInt8Layer>& ScaledInt8ConvSlot() {
  static auto* const slot = new ConvFactorySlot<ScaledInt8Layer>(
      "scaled_int8_conv", ReferenceScaledInt8Conv, ScaledInt8Parity);
  return *slot;
}

ConvFactorySlot<PackedLayer>& PackedLinearSlot() {
  static auto* const slot = new ConvFactorySlot<PackedLayer>(
      "packed_linear", [](const PackedLayer& layer) { return ReferenceConv(Widened(layer)); },
      PackedParity);
  return *slot;
}

KernelSlot<UnpackArgs>& UnpackIntGroupedSlot() {
  static auto* const slot = new KernelSlot<UnpackArgs>("unpack_int_grouped", ReferenceUnpack,
                                                       UnpackParity<Code::kGroupedInt>);
  return *slot;
}

KernelSlot<UnpackArgs>& UnpackNvfp4Slot() {
  static auto* const slot =
      new KernelSlot<UnpackArgs>("unpack_nvfp4", ReferenceUnpack, UnpackParity<Code::kNvfp4>);
  return *slot;
}

Tensor Unpack(const PackedWeight& weights) {
  const Code code = weights.quantizer.code;
  if (code != Code::kGroupedInt && code != Code::kNvfp4) return weights.Unpacked();
  const Tensor output = Tensor::Uninitialized(DType::kFloat32, weights.shape);
  const UnpackArgs args = {&weights, output.floats().data()};
  ThreadPool this_thread(1);
  (code == Code::kNvfp4 ? UnpackNvfp4Slot() : UnpackIntGroupedSlot())
      .Resolve(args)
      ->run(args, this_thread);
  return output;
}

}  // namespace libreyolo::kernels
