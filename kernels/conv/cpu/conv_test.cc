#include "kernels/conv/cpu/conv.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "kernels/common/test_data.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

// Sums are reordered and in single precision; Winograd's transforms cost another digit.
constexpr double kTolerance = 3e-6, kWinogradTolerance = 2e-5;

// Under, at and over each vector width and panel width.
const std::vector<int> kChannels = {1, 3, 4, 7, 8, 12, 16, 17, 24, 33, 48, 64, 80, 150};

struct Geometry {
  int size = 1, stride = 1, padding = 0, dilation = 1;
};

class ConvParity : public ::testing::Test {
 protected:
  int Pick(const std::vector<int>& choices) { return choices[random_() % choices.size()]; }

  ConvLayer Layer(int group_inputs, int group_outputs, int groups, Geometry g) {
    const float bound = std::sqrt(3.0f / static_cast<float>(group_inputs * g.size * g.size));
    const int outputs = group_outputs * groups;
    return {.weights = RandomTensor(random_, {outputs, group_inputs, g.size, g.size}, bound),
            .bias = RandomTensor(random_, {outputs}),
            .stride = g.stride,
            .padding = g.padding,
            .dilation = g.dilation,
            .groups = groups,
            .activation = static_cast<Activation>(random_() % 4)};
  }

  RandomMap Map(int batch, int height, int width, int channels) {
    return RandomMap(random_, batch, height, width, channels, Pick({0, 0, 5}));
  }

  // Compares `make` with the references of `layers` in a row, on random sizes and epilogues.
  void Check(const std::vector<ConvLayer>& layers,
             const std::function<std::unique_ptr<Conv>()>& make, double tolerance,
             int sources = 1) {
    const ConvShape first(layers.front()), last(layers.back());
    const int batch = Pick({1, 1, 2}), reach = (first.height - 1) * first.dilation + 1;
    const int least = std::max(1, reach - 2 * first.padding);
    const int height = least + Pick({0, 1, 3, 7, 13}), width = least + Pick({0, 1, 5, 11, 35});
    const auto out = [&](int side) {
      return (side + 2 * first.padding - reach) / first.stride + 1;
    };
    const int out_height = out(height), out_width = out(width);

    std::vector<RandomMap> inputs;
    ConvArgs args;
    for (int i = 0; i < sources; ++i) {
      const int channels = first.in_channels * (i + 1) / sources - first.in_channels * i / sources;
      args.inputs.push_back(inputs.emplace_back(Map(batch, height, width, channels)).map);
    }
    const int repeats = out_height % 2 == 0 && out_width % 2 == 0 ? Pick({1, 2}) : 1;
    const RandomMap addend =
        Map(batch, out_height / repeats, out_width / repeats, last.out_channels);
    const RandomMap residual = Map(batch, out_height, out_width, last.out_channels);
    if (Pick({0, 1})) args.addend = addend.map;
    if (Pick({0, 1})) args.residual = residual.map;

    const RandomMap before = Map(batch, out_height, out_width, last.out_channels);
    const RandomMap want = before.Clone(),
                    middle = Map(batch, out_height, out_width, last.in_channels);
    ConvArgs reference = args;
    if (layers.size() == 2) {
      ReferenceConv(layers[0])->Run({.inputs = args.inputs, .output = middle.map}, many_);
      reference.inputs = {middle.map};
    }
    reference.output = want.map;
    ReferenceConv(layers.back())->Run(reference, many_);

    ForEachInstructionSet([&](std::string_view target) {
      SCOPED_TRACE(absl::StrFormat("%s: %d to %d channels, %d groups, size %d, stride %d, on %dx%d",
                                   target, first.in_channels, last.out_channels, first.groups,
                                   first.height, first.stride, height, width));
      const std::unique_ptr<Conv> conv = make();
      const RandomMap serial = before.Clone(), parallel = before.Clone();
      args.output = serial.map;
      conv->Run(args, one_);
      args.output = parallel.map;
      conv->Run(args, many_);
      EXPECT_LE(LargestError(serial.memory, want.memory), tolerance);
      EXPECT_EQ(LargestError(parallel.memory, serial.memory), 0);
    });
  }

  Geometry AnyGeometry() {
    const int size = Pick({1, 2, 3, 3, 3, 5});
    return {size, Pick({1, 1, 2, 2, 3}), Pick({0, size / 2, size / 2, size}), Pick({1, 1, 1, 2})};
  }

  std::mt19937 random_{1};
  ThreadPool one_{1}, many_{3};
};

TEST(ReferenceConv, GivesAWorkedExample) {
  // A 2x2 filter on the image [1 2; 3 4], padded by one, at stride 2: each tap meets one corner.
  float image[] = {1, 2, 3, 4}, residual[] = {100, 200, 300, 400}, got[4];
  const float taps[] = {-5, 6, 7, 8}, bias[] = {1};
  const auto map = [](float* data) { return FeatureMap{data, 1, 2, 2, 1, 1, 4}; };
  ThreadPool pool(1);
  ReferenceConv({.weights = Tensor::FromFloats({1, 1, 2, 2}, taps),
                 .bias = Tensor::FromFloats({1}, bias),
                 .stride = 2,
                 .padding = 1,
                 .activation = Activation::kRelu})
      ->Run({.inputs = {map(image)}, .output = map(got), .residual = map(residual)}, pool);
  EXPECT_THAT(got, ::testing::ElementsAre(109, 215, 319, 400));
}

TEST_F(ConvParity, Pointwise) {
  for (int i = 0; i < 60; ++i) {
    const int inputs = Pick(kChannels), groups = Pick({1, 1, 1, 4});
    const ConvLayer layer = Layer(inputs, Pick(kChannels), groups, {});
    Check(
        {layer}, [&] { return GemmConv(layer); }, kTolerance,
        groups == 1 ? std::min(inputs, Pick({1, 2, 4})) : 1);
  }
}

TEST_F(ConvParity, Gemm) {
  for (int i = 0; i < 80; ++i) {
    const ConvLayer layer =
        Layer(Pick({1, 3, 8, 17, 32}), Pick(kChannels), Pick({1, 1, 2}), AnyGeometry());
    Check({layer}, [&] { return GemmConv(layer); }, kTolerance);
  }
}

TEST_F(ConvParity, Winograd) {
  for (int i = 0; i < 60; ++i) {
    const ConvLayer layer = Layer(Pick(kChannels), Pick(kChannels), Pick({1, 1, 1, 2}), {3, 1, 1});
    Check({layer}, [&] { return WinogradConv(layer); }, kWinogradTolerance);
  }
}

TEST_F(ConvParity, Depthwise) {
  for (int i = 0; i < 100; ++i) {
    const ConvLayer layer = Layer(1, 1, Pick(kChannels), AnyGeometry());
    Check({layer}, [&] { return DepthwiseConv(layer); }, kTolerance);
  }
}

TEST_F(ConvParity, Separable) {
  for (int i = 0; i < 60; ++i) {
    const int channels = Pick(kChannels);
    const ConvLayer first = Layer(1, 1, channels, AnyGeometry());
    const ConvLayer second = Layer(channels, Pick(kChannels), 1, {});
    Check({first, second}, [&] { return SeparableConv(first, second); }, kTolerance);
  }
}

}  // namespace
}  // namespace libreyolo::kernels
