#include <algorithm>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "kernels/common/test_data.h"
#include "kernels/conv/parity.h"
#include "kernels/gate/trial.h"

namespace libreyolo::kernels {
namespace {

// Sums are reordered and in single precision; Winograd's transforms cost another digit.
constexpr double kTolerance = 3e-6, kWinogradTolerance = 2e-5;
constexpr double kBf16Tolerance = 1e-2;  // Both factors keep 8 bits.
constexpr double kRoughTolerance = 3e-4;

struct Geometry {
  int size = 1, stride = 1, padding = 0, dilation = 1;
};

// Under, at and over each vector width and panel width.
int Channels(Trial& trial) {
  return trial.Size({1, 3, 4, 7, 8, 12, 16, 17, 24, 33, 48, 64, 80, 150});
}

Geometry AnyGeometry(Trial& trial) {
  const int size = trial.Pick({1, 2, 3, 3, 3, 5});
  return {size, trial.Pick({1, 1, 2, 2, 3}), trial.Pick({0, size / 2, size / 2, size}),
          trial.Pick({1, 1, 1, 2})};
}

struct LayerSize {
  int group_inputs, group_outputs, groups;
  Geometry geometry;
};

ConvLayer RandomLayer(Trial& trial, LayerSize layer) {
  const auto [size, stride, padding, dilation] = layer.geometry;
  const float bound = std::sqrt(3.0f / static_cast<float>(layer.group_inputs * size * size));
  const int outputs = layer.group_outputs * layer.groups;
  return {RandomTensor(trial.random(), {outputs, layer.group_inputs, size, size}, bound),
          RandomTensor(trial.random(), {outputs}),
          stride,
          padding,
          dilation,
          layer.groups,
          {static_cast<Activation>(trial.random()() % kActivationCount),
           trial.Pick({1.0f, 1.0f, -0.7f}), trial.Pick({0.0f, 0.0f, 0.3f})},
          trial.round() % 3 == 2};
}

// A kind of layer for each algorithm.
LayerSize RandomSize(Trial& trial) {
  switch (trial.round() % 4) {
    case 0:
      return {Channels(trial), Channels(trial), trial.Pick({1, 1, 1, 4})};
    case 1:
      return {trial.Pick({1, 3, 8, 17, 32}), Channels(trial), trial.Pick({1, 1, 2}),
              AnyGeometry(trial)};
    case 2:
      return {Channels(trial), Channels(trial), trial.Pick({1, 1, 1, 2}), {3, 1, 1}};
    default:
      return {1, 1, Channels(trial), AnyGeometry(trial)};
  }
}

// Some rounds go on to narrow maps and rough activations.
template <class Make>
void CompareOnAllMaps(Trial& trial, const ConvShape& first, ConvLayer& last, int sources,
                      double tolerance, const Conv& reference, Make make) {
  const int outputs = ConvShape(last).out_channels;
  if (last.allow_bf16) tolerance = kBf16Tolerance;
  CompareConvs(trial, first, outputs, sources, tolerance, reference, make);
  if (trial.round() % 5 < 3) return;
  last.rough_activation = trial.Pick({false, true});
  CompareNarrowConvs(trial, first, outputs, sources,
                     tolerance + (last.rough_activation ? kRoughTolerance : 0), reference, make);
}

void CompareLayer(Trial& trial, ConvLayer layer,
                  const ConvFactorySlot<ConvLayer>::Function& kernel) {
  const ConvShape shape(layer);
  const bool joins = shape.pointwise() && shape.groups == 1;
  CompareOnAllMaps(trial, shape, layer,
                   joins ? std::min(shape.in_channels, trial.Pick({1, 2, 4})) : 1,
                   shape.same_3x3() && !shape.depthwise() ? kWinogradTolerance : kTolerance,
                   *ReferenceConv(layer), [&] { return kernel(layer); });
}

void Parity(Trial& trial, const ConvFactorySlot<ConvLayer>::Function& kernel) {
  CompareLayer(trial, AnyConvLayer(trial), kernel);
}

void SpecialParity(Trial& trial, const ConvFactorySlot<ConvLayer>::Function& kernel) {
  ConvLayer layer = AnyConvLayer(trial);
  if (trial.Pick({false, true, true})) {
    layer.row_stride = trial.Pick({1, 2, 3});
    layer.row_padding = trial.Pick({0, 1, 2});
  }
  if (!layer.is_special() || trial.Pick({false, true}))
    layer.response.activation = Activation::kHardSwish;
  CompareLayer(trial, layer, kernel);
}

void SeparableParity(Trial& trial, const ConvFactorySlot<SeparableLayers>::Function& kernel) {
  const int channels = Channels(trial), out_channels = Channels(trial);
  SeparableLayers layers = {RandomDepthwiseLayer(trial, channels),
                            RandomLayer(trial, {channels, out_channels, 1})};
  CompareOnAllMaps(trial, ConvShape(layers.depthwise), layers.pointwise, 1, kTolerance,
                   *ReferenceSeparableConv(layers), [&] { return kernel(layers); });
}

}  // namespace

ConvLayer AnyConvLayer(Trial& trial) { return RandomLayer(trial, RandomSize(trial)); }

ConvLayer RandomDepthwiseLayer(Trial& trial, int channels) {
  return RandomLayer(trial, {1, 1, channels, AnyGeometry(trial)});
}

void CompareConvs(Trial& trial, const ConvShape& first, int out_channels, int sources,
                  double tolerance, const Conv& reference,
                  absl::FunctionRef<std::unique_ptr<Conv>()> make, bool with_sums) {
  const int batch = trial.Pick({1, 1, 2}), reach = (first.height - 1) * first.dilation + 1;
  const int least = std::max(1, reach - 2 * std::min(first.padding, first.row_padding));
  const int height = least + trial.Pick({0, 1, 3, 7, 13}),
            width = least + trial.Size({0, 1, 5, 11, 35});
  const int trailing = first.height % 2 == 0 ? trial.Pick({0, 1}) : 0;
  const int out_height = (height + 2 * first.row_padding + trailing - reach) / first.row_stride + 1,
            out_width = (width + 2 * first.padding + trailing - reach) / first.stride + 1;
  std::vector<RandomMap> maps;
  const auto map = [&](int rows, int columns, int channels) {
    return maps.emplace_back(trial.random(), batch, rows, columns, channels, trial.Pick({0, 0, 5}))
        .map;
  };

  ConvArgs args = {.output = map(out_height, out_width, out_channels)};
  for (int i = 0; i < sources; ++i) {
    args.inputs.push_back(map(
        height, width, first.in_channels * (i + 1) / sources - first.in_channels * i / sources));
  }
  const int repeats = out_height % 2 == 0 && out_width % 2 == 0 ? trial.Pick({1, 2}) : 1;
  if (with_sums && trial.Pick({false, true})) {
    args.addend = map(out_height / repeats, out_width / repeats, out_channels);
  }
  if (with_sums && trial.Pick({false, true}))
    args.residual = map(out_height, out_width, out_channels);
  trial.Compare(
      absl::StrFormat("%d to %d channels, %d groups, size %d, stride %d, on %dx%d",
                      first.in_channels, out_channels, first.groups, first.height, first.stride,
                      height, width),
      tolerance, maps[0].memory, [&](ThreadPool& pool) { reference.Run(args, pool); },
      [&](ThreadPool& pool) { make()->Run(args, pool); });
}

ConvFactorySlot<ConvLayer>& ConvSlot() {
  static auto* const slot = new ConvFactorySlot<ConvLayer>("conv", ReferenceConv, Parity);
  return *slot;
}

ConvFactorySlot<ConvLayer>& SpecialConvSlot() {
  static auto* const slot =
      new ConvFactorySlot<ConvLayer>("special_conv", ReferenceConv, SpecialParity);
  return *slot;
}

ConvFactorySlot<SeparableLayers>& SeparableConvSlot() {
  static auto* const slot = new ConvFactorySlot<SeparableLayers>(
      "separable_conv", ReferenceSeparableConv, SeparableParity);
  return *slot;
}

}  // namespace libreyolo::kernels
