#include "libreyolo/models/blocks/resnet.h"

#include <array>
#include <string>

#include "libreyolo/models/blocks/hybrid_encoder.h"

namespace libreyolo::models {
namespace {

using namespace graph;
using enum Activation;

constexpr PoolOptions kStemPool = {3, 2, 1};

// `block(input, stage, index, width, stride)` builds one residual block.
template <class Block>
std::vector<Value> Stages(Value x, int depth, Block block) {
  const auto counts =
      depth == 18 ? std::array{2, 2, 2, 2} : std::array{3, 4, depth == 101 ? 23 : 6, 3};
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

std::vector<Value> ResNet(const Scope& s, Value x, int depth, bool dilated) {
  const auto unit = [](const Scope& conv, const Scope& norm, Value in, int width,
                       ConvLayerOptions options = {}) {
    return BatchNorm(norm, Conv(conv, in, width, options), {.frozen = true});
  };
  x = Activate(s / "relu", unit(s / "conv1", s / "bn1", x, 64, {.size = 7, .stride = 2}), kRelu);
  return Stages(
      MaxPool(s / "maxpool", x, kStemPool), depth,
      [&](Value in, int stage, int i, int width, int stride) {
        const Scope at = s / ("layer" + std::to_string(stage + 1)) / i;
        const bool spreads = dilated && stage == 3;
        if (spreads) stride = 1;
        Value out = Relu(unit(at / "conv1", at / "bn1", in, width));
        out = Relu(unit(at / "conv2", at / "bn2", out, width,
                        {.size = 3, .stride = stride, .dilation = spreads && i > 0 ? 2 : 1}));
        out = unit(at / "conv3", at / "bn3", out, 4 * width);
        if (i == 0)
          in =
              unit(at / "downsample" / 0, at / "downsample" / 1, in, 4 * width, {.stride = stride});
        return Activate(at / "relu", out + in, kRelu);
      });
}

}  // namespace libreyolo::models
