#include "libreyolo/models/blocks/hgnet.h"

#include <algorithm>

namespace libreyolo::models {
namespace {

using namespace graph;

struct Stage {
  int inner, out, blocks;
};

struct Architecture {
  std::string_view name;
  int stem_inner, stem_out;
  int layers;  // In each block.
  Stage stages[4];
  int depthwise_size = 5;  // In the last two stages.
};

constexpr Architecture kArchitectures[] = {
    {"Atto", 16, 16, 3, {{16, 64, 1}, {32, 256, 1}, {64, 256, 1}}, 3},
    {"Femto", 16, 16, 3, {{16, 64, 1}, {32, 256, 1}, {64, 512, 1}}},
    {"Pico", 16, 16, 3, {{16, 64, 1}, {32, 256, 1}, {64, 512, 2}}},
    {"B0", 16, 16, 3, {{16, 64, 1}, {32, 256, 1}, {64, 512, 2}, {128, 1024, 1}}},
    {"B2", 24, 32, 4, {{32, 96, 1}, {64, 384, 1}, {128, 768, 3}, {256, 1536, 1}}},
    {"B4", 32, 48, 6, {{48, 128, 1}, {96, 512, 1}, {192, 1024, 3}, {384, 2048, 1}}},
    {"B5", 32, 64, 6, {{64, 128, 1}, {128, 512, 2}, {256, 1024, 5}, {512, 2048, 2}}},
};

struct Builder {
  Value Unit(const Scope& s, Value x, int width, ConvLayerOptions conv = {},
             bool activated = true) const {
    const bool pads_itself = conv.size == 2 && options.paddle_names;
    if (pads_itself) (s / "conv" / 0).DeclareModule("ZeroPad2d");
    x = Conv(pads_itself ? s / "conv" / 1 : s / "conv", x, width, conv);
    x = BatchNorm(s / "bn", x, {.frozen = options.frozen_norms});
    if (activated || !options.paddle_names)
      x = Activate(s / "act", x, activated ? Activation::kRelu : Activation::kNone);
    const Scope affine = s / "lab";
    if (!activated || !options.affine) {
      if (!options.paddle_names) affine.DeclareModule("Identity");
      return x;
    }
    affine.DeclareModule("LearnableAffineBlock");
    const Value scaled = x * affine.DeclareParameter("scale", {1}, Initializer::Constant(1));
    return scaled + affine.DeclareParameter("bias", {1}, {});
  }

  Value Stem(const Scope& s, Value x) const {
    const int width = net.stem_inner;
    x = Unit(s / "stem1", x, width, {.size = 3, .stride = 2});
    const Value convolved =
        Unit(s / "stem2b", Unit(s / "stem2a", x, width / 2, {.size = 2}), width, {.size = 2});
    if (options.paddle_names) (s / "pool" / 0).DeclareModule("ZeroPad2d");
    const Value pooled = MaxPool(options.paddle_names ? s / "pool" / 1 : s / "pool", x,
                                 {.window = 2, .trailing_zeros = 1});
    x = Unit(s / "stem3", Concat({pooled, convolved}), width, {.size = 3, .stride = 2});
    return Unit(s / "stem4", x, net.stem_out);
  }

  Value Block(const Scope& s, Value x, const Stage& stage, bool light) const {
    std::vector<Value> parts = {x};
    for (int i = 0; i < net.layers; ++i) {
      const Scope layer = s / "layers" / i;
      parts.push_back(light ? Unit(layer / "conv2",
                                   Unit(layer / "conv1", parts.back(), stage.inner, {}, false),
                                   stage.inner, {.size = net.depthwise_size, .groups = stage.inner})
                            : Unit(layer, parts.back(), stage.inner, {.size = 3}));
    }
    if (!options.paddle_names) (s / "drop_path").DeclareModule("Identity");
    x = Unit(s / (options.paddle_names ? "aggregation_squeeze_conv" : "aggregation.0"),
             Concat(parts), stage.out / 2);
    return Unit(s / (options.paddle_names ? "aggregation_excitation_conv" : "aggregation.1"), x,
                stage.out);
  }

  const Architecture& net;
  const HgNetOptions& options;
};

}  // namespace

std::vector<Value> HgNet(const Scope& s, Value x, const HgNetOptions& options) {
  const Architecture* net = std::ranges::find(kArchitectures, options.name, &Architecture::name);
  ABSL_CHECK(net != std::end(kArchitectures));
  const Builder builder = {*net, options};
  x = builder.Stem((s / "stem").Frozen(options.frozen_stem), x);
  std::vector<Value> outputs;
  for (int i = 0; i < 4 && net->stages[i].blocks > 0; ++i) {
    const Scope stage = s / "stages" / i;
    if (i > 0) {
      x = builder.Unit(stage / "downsample", x, x.channels(),
                       {.size = 3, .stride = 2, .groups = x.channels()}, false);
    } else if (!options.paddle_names) {
      (stage / "downsample").DeclareModule("Identity");
    }
    for (int block = 0; block < net->stages[i].blocks; ++block) {
      const Value out = builder.Block(stage / "blocks" / block, x, net->stages[i], i >= 2);
      x = block == 0 ? out : out + x;
    }
    outputs.push_back(x);
  }
  return outputs;
}

}  // namespace libreyolo::models
