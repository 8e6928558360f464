#include "libreyolo/models/blocks/resnet.h"

#include <array>
#include <string>

#include "libreyolo/models/blocks/hybrid_encoder.h"
#include "libreyolo/weights/recognizer.h"

namespace libreyolo::models {
namespace {

using namespace graph;
using enum Activation;

constexpr PoolOptions kStemPool = {3, 2, 1};

// `block(input, stage, index, width, stride)` builds one residual block.
template <class Block>
std::vector<Value> Stages(Value x, int depth, Block block) {
  const auto counts = depth == 18    ? std::array{2, 2, 2, 2}
                      : depth == 152 ? std::array{3, 8, 36, 3}
                                     : std::array{3, 4, depth == 101 ? 23 : 6, 3};
  std::vector<Value> outputs;
  for (int stage = 0; stage < 4; ++stage) {
    for (int i = 0; i < counts[stage]; ++i)
      x = block(x, stage, i, 64 << stage, stage > 0 && i == 0 ? 2 : 1);
    outputs.push_back(x);
  }
  return outputs;
}

}  // namespace

std::vector<Value> ResNetD(const Scope& s, Value x, int depth, bool frozen_norms) {
  const auto unit = [&](const Scope& at, Value in, int width, Activation activation,
                        ConvLayerOptions conv = {}) {
    return Activate(at / "act", ConvNorm(at, in, width, conv, frozen_norms), activation);
  };
  const Scope stem = (s / "conv1").Frozen();
  x = unit(stem / "conv1_1", x, 32, kRelu, {.size = 3, .stride = 2});
  x = unit(stem / "conv1_2", x, 32, kRelu, {.size = 3});
  x = MaxPool(unit(stem / "conv1_3", x, 64, kRelu, {.size = 3}), kStemPool).Named(stem.name());
  return Stages(x, depth, [&](Value in, int stage, int i, int width, int stride) {
    const Scope at = s / "res_layers" / stage / "blocks" / i;
    const ConvLayerOptions spatial = {.size = 3, .stride = stride};
    Value out = unit(at / "branch2a", in, width, kRelu, depth < 50 ? spatial : ConvLayerOptions{});
    if (depth < 50) {
      out = unit(at / "branch2b", out, width, kNone, {.size = 3});
    } else {
      out = unit(at / "branch2c", unit(at / "branch2b", out, width, kRelu, spatial), 4 * width,
                 kNone);
    }
    if (stride == 2) {
      (at / "short" / "pool").DeclareModule("AvgPool2d");
      in = unit(at / "short" / "conv", AveragePool(in, {2, 2}).Named(at.name()), out.channels(),
                kNone);
    } else if (i == 0) {
      in = unit(at / "short", in, out.channels(), kNone);
    }
    return Activate(at / "act", out + in, kRelu);
  });
}

Value ResidualBlock(const Scope& s, Value x, int width, const ResidualOptions& options) {
  const auto unit = [&](const Scope& conv, const Scope& norm, Value in, int channels,
                        ConvLayerOptions layer = {}) {
    return BatchNorm(norm, Conv(conv, in, channels, layer), {.frozen = options.frozen_norms});
  };
  const ConvLayerOptions spatial = {
      .size = 3, .stride = options.stride, .dilation = options.dilation};
  Value out = Relu(
      unit(s / "conv1", s / "bn1", x, width, options.bottleneck ? ConvLayerOptions() : spatial));
  out = unit(s / "conv2", s / "bn2", out, width,
             options.bottleneck ? spatial : ConvLayerOptions{.size = 3});
  if (options.bottleneck) out = unit(s / "conv3", s / "bn3", Relu(out), 4 * width);
  if (out.dims() != x.dims())
    x = unit(s / "downsample" / 0, s / "downsample" / 1, x, out.channels(),
             {.stride = options.stride});
  return Activate(s / "relu", out + x, kRelu);
}

std::vector<Value> ResNet(const Scope& s, Value x, int depth, bool dilated, bool frozen_norms) {
  x = BatchNorm(s / "bn1", Conv(s / "conv1", x, 64, {.size = 7, .stride = 2}),
                {.frozen = frozen_norms});
  return Stages(MaxPool(s / "maxpool", Activate(s / "relu", x, kRelu), kStemPool), depth,
                [&](Value in, int stage, int i, int width, int stride) {
                  const bool spreads = dilated && stage == 3;
                  return ResidualBlock(
                      s / ("layer" + std::to_string(stage + 1)) / i, in, width,
                      {depth >= 50, frozen_norms, spreads ? 1 : stride, spreads && i > 0 ? 2 : 1});
                });
}

int ResNetDepth(const StateDict& tensors) {
  int blocks = 0;
  for (const char* stage : {"layer1.", "layer2.", "layer3.", "layer4."})
    blocks += CountUnder(tensors, stage);
  const int depth = 2 + blocks * (tensors.Find("layer1.0.conv3.weight") ? 3 : 2);
  return SideOf(tensors, "conv1.weight", 2) == 7 &&
                 std::ranges::count(std::array{18, 34, 50, 101, 152}, depth) > 0
             ? depth
             : 0;
}

}  // namespace libreyolo::models
