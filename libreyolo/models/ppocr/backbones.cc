#include "libreyolo/models/ppocr/backbones.h"

#include <array>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/results.h"
#include "libreyolo/models/blocks/maps.h"

namespace libreyolo::models::ppocr {

namespace {

using namespace graph;

// Keeps every second row or column, or both, as `stride` says.
Value Thinned(Value x, ImageSize stride) {
  for (const auto& [axis, step] : {std::pair(2, stride.height), {3, stride.width}}) {
    if (step == 1) continue;
    x = RepeatEdges(x, axis, 0, x.dim(axis) % 2);
    Dims dims = x.dims();
    dims[axis] = x.dim(axis) / 2;
    Dims pairs = dims;
    pairs.insert(pairs.begin() + axis + 1, 2);
    x = Reshape(Slice(Reshape(x, pairs), axis + 1, 0, 1), dims);
  }
  return x;
}

// The mean of each three rows and two columns.
Value OneRow(Value x) {
  const int columns = x.width() / 2;
  const Value pairs = Reshape(Slice(Mean(x, 1, x.width()), 3, 0, 2L * columns),
                              {x.batch(), x.channels(), columns, 2});
  return Reshape(Mean(pairs, columns, 1), {x.batch(), x.channels(), 1, columns});
}

Value ConvBn(const Scope& s, Value x, int width, const ConvLayerOptions& options = {}) {
  return BatchNorm(s / "bn", Conv(s / "conv", x, width, options));
}

Value Affine(const Scope& s, Value x) {
  const Value scaled = x * s.DeclareParameter("scale", {1}, Initializer::Constant(1));
  return scaled + s.DeclareParameter("bias", {1}, {});
}

// Its branches fold into one convolution.
Value RepLayer(const Scope& s, Value x, int width, int size, ImageSize stride) {
  const bool halves = stride == ImageSize{2, 2};
  ConvLayerOptions options = {
      .size = size, .stride = halves ? 2 : 1, .groups = size > 1 ? width : 1};
  Value sum = ConvBn(s / "conv_kxk.0", x, width, options);
  for (int i = 1; i < 4; ++i) sum = sum + ConvBn(s / "conv_kxk" / i, x, width, options);
  options.size = 1;
  if (size > 1) sum = sum + ConvBn(s / "conv_1x1", x, width, options);
  if (width == x.channels() && stride == ImageSize{1, 1}) sum = sum + BatchNorm(s / "identity", x);
  sum = Affine(s / "lab", sum);
  const Value activated =
      Affine(s / "act.lab", HardSwish(Thinned(sum, halves ? ImageSize{1, 1} : stride)));
  return halves ? sum : activated;
}

}  // namespace

Value ChannelGate(const Scope& s, Value x, float slope) {
  return Clamp(BiasedConv(s / "conv2", Relu(BiasedConv(s / "conv1", Mean(x), x.channels() / 4)),
                          x.channels()) *
                       slope +
                   0.5f,
               0, 1);
}

std::vector<Value> LcNet(const Scope& s, Value images, bool lines) {
  const std::array widths =
      lines ? std::array{32, 64, 128, 240, 480} : std::array{32, 48, 96, 192, 384};
  Value x = ConvBn(s / "conv1", images, 16, {.size = 3, .stride = 2});
  std::vector<Value> maps;
  for (int stage = 0; stage < 5; ++stage) {
    for (int i = 0; i < std::array{1, 2, 2, 5, 4}[stage]; ++i) {
      const Scope at = s / absl::StrCat("blocks", stage + 2) / i;
      ImageSize stride = {1, 1};
      if (!lines && stage > 0 && i == 0) stride = {2, 2};
      if (lines && stage > 1 && (i == 0 || (stage == 4 && i == 2)))
        stride = stage == 3 ? ImageSize{1, 2} : ImageSize{2, 1};
      x = RepLayer(at / "dw_conv", x, x.channels(), stage == 4 || (stage == 3 && i > 0) ? 5 : 3,
                   stride);
      if (stage == 4 && i < 2) x = x * ChannelGate(at / "se", x, 1.0f / 6);
      x = RepLayer(at / "pw_conv", x, widths[stage], 1, {1, 1});
    }
    if (!lines && stage > 0)
      maps.push_back(
          BiasedConv(s / "layer_list" / (stage - 1), x, std::array{0, 12, 18, 42, 360}[stage]));
  }
  return lines ? std::vector{OneRow(x)} : maps;
}

std::vector<Value> PaddleHgNet(const Scope& s, Value images, bool lines) {
  const auto unit = [](const Scope& at, Value in, int width, ConvLayerOptions options = {}) {
    return Relu(ConvBn(at, in, width, options));
  };
  Value x = unit(s / "stem.stem1", images, 32, {.size = 3, .stride = 2});
  const Value convolved =
      unit(s / "stem.stem2b", unit(s / "stem.stem2a", x, 16, {.size = 2}), 32, {.size = 2});
  x = unit(s / "stem.stem3", Concat({MaxPool(x, {.window = 2, .trailing_zeros = 1}), convolved}),
           32, {.size = 3, .stride = lines ? 1 : 2});
  x = unit(s / "stem.stem4", x, 48);
  std::vector<Value> maps;
  for (int stage = 0; stage < 4; ++stage) {
    const Scope at = s / "stages" / stage;
    const int inner = 48 << stage, width = stage == 0 ? 128 : 256 << stage;
    if (lines || stage > 0)
      x = ConvBn(at / "downsample", x, x.channels(),
                 {.size = 3, .stride = lines ? 1 : 2, .groups = x.channels()});
    if (lines) x = Thinned(x, stage == 1 ? ImageSize{1, 2} : ImageSize{2, 1});
    for (int i = 0; i < (stage == 2 ? 3 : 1); ++i) {
      const Scope block = at / "blocks" / i;
      std::vector<Value> parts = {x};
      for (int j = 0; j < 6; ++j) {
        const Scope layer = block / "layers" / j;
        parts.push_back(stage < 2
                            ? unit(layer, parts.back(), inner, {.size = 3})
                            : unit(layer / "conv2", ConvBn(layer / "conv1", parts.back(), inner),
                                   inner, {.size = 5, .groups = inner}));
      }
      const Value out =
          unit(block / "aggregation_excitation_conv",
               unit(block / "aggregation_squeeze_conv", Concat(parts), width / 2), width);
      x = i == 0 ? out : out + x;
    }
    maps.push_back(x);
  }
  return lines ? std::vector{OneRow(x)} : maps;
}

}  // namespace libreyolo::models::ppocr
