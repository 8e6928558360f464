#include "libreyolo/models/blocks/hybrid_encoder.h"

#include <cmath>

#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {
namespace {

using namespace graph;
using enum HybridEncoderOptions::Block;

bool Sums(const HybridEncoderOptions& options) { return options.block >= kSplitElan; }

Value Unactivated(const Scope& s, Value x, int width, const ConvLayerOptions& options = {}) {
  return Activate(s / "act", ConvNorm(s, x, width, options), Activation::kNone);
}

Value RepCsp(const Scope& s, Value x, int width, const HybridEncoderOptions& options) {
  const int inner = options.inner;
  const Value first = ConvNormSilu(s / "conv1", x, Sums(options) ? 2 * inner : inner);
  const Value shallow =
      Sums(options) ? Slice(first, 1, 0, inner) : ConvNormSilu(s / "conv2", x, inner);
  Value deep = Sums(options) ? Slice(first, 1, inner, 2 * inner) : first;
  for (int i = 0; i < options.depth; ++i) {
    const Scope unit = s / "bottlenecks" / i;
    const Value wide = Unactivated(unit / "conv1", deep, inner, {.size = 3});
    const Value sum = wide + Unactivated(unit / "conv2", deep, inner);
    deep = Silu(unit / "act", options.identity ? sum + BatchNorm(unit / "identity", deep) : sum);
  }
  if (inner != width) return ConvNormSilu(s / "conv3", deep + shallow, width);
  (s / "conv3").DeclareModule("Identity");
  return deep + shallow;
}

// Sines and cosines of two coordinates. The table goes column by column though the tokens go row
// by row, which is how the weights were trained.
Value PositionTable(Value map) {
  const int height = map.height(), width = map.channels(), quarter = width / 4;
  return Table(map.graph(), {1, height * map.width(), width}, [&](int i) {
    const int token = i / width, part = i % width / quarter;
    const int position = part < 2 ? token / height : token % height;
    const double angle = position * std::pow(1e4, -(i % quarter) / static_cast<double>(quarter));
    return part % 2 ? std::cos(angle) : std::sin(angle);
  });
}

Value Project(const Scope& s, Value x, const HybridEncoderOptions& options) {
  if (options.block == kCsp) return BatchNorm(s / 1, Conv(s / 0, x, options.width));
  return Sums(options) && options.block != kActivatedElan ? ProjectIfNeeded(s, x, options.width)
                                                          : ConvNorm(s, x, options.width);
}

Value Halve(const Scope& s, Value x, const HybridEncoderOptions& options) {
  const int width = options.width;
  if (options.block == kCsp) return ConvNormSilu(s, x, width, {.size = 3, .stride = 2});
  if (options.block == kActivatedElan)
    return Unactivated(s / "cv2", ConvNormSilu(s / "cv1", x, width), width,
                       {.size = 3, .stride = 2, .groups = width});
  return Unactivated(s / 0 / "cv2", Unactivated(s / 0 / "cv1", x, width), width,
                     {.size = 3, .stride = 2, .groups = width});
}

}  // namespace

Value ConvNorm(const Scope& s, Value x, int width, const ConvLayerOptions& options,
               bool frozen_norm) {
  return BatchNorm(s / "norm", Conv(s / "conv", x, width, options), {.frozen = frozen_norm});
}

Value ConvNormSilu(const Scope& s, Value x, int width, const ConvLayerOptions& options) {
  return Silu(s / "act", ConvNorm(s, x, width, options));
}

Value ProjectIfNeeded(const Scope& s, Value x, int width) {
  return x.channels() == width ? Activate(s, x, Activation::kNone) : ConvNorm(s, x, width);
}

Value MergeBlock(const Scope& s, Value x, const HybridEncoderOptions& options) {
  const int width = options.width;
  if (options.block == kCsp) return RepCsp(s, x, width, options);
  const auto deepen = [&](const Scope& step, Value in) {
    in = RepCsp(step / 0, in, options.inner, options);
    return options.block >= kShallowElan ? in
                                         : ConvNormSilu(step / 1, in, options.inner, {.size = 3});
  };
  const Value both = ConvNormSilu(s / "cv1", x, 2 * width);
  const Value third = deepen(s / "cv2", Slice(both, 1, width, 2 * width));
  return ConvNormSilu(s / "cv4", Concat({both, third, deepen(s / "cv3", third)}), width);
}

std::vector<Value> HybridEncoder(const Scope& s, std::vector<Value> maps,
                                 const HybridEncoderOptions& options) {
  const int last = static_cast<int>(maps.size()) - 1;
  for (int i = 0; i <= last; ++i) maps[i] = Project(s / "input_proj" / i, maps[i], options);
  const Value attended =
      EncoderLayer(s / "encoder.0.layers.0", Tokens(maps[last]), PositionTable(maps[last]),
                   options.feed_forward, {options.activation});
  maps[last] = FeatureMapOf(attended, maps[last].height(), maps[last].width());

  const auto merge = [&](const Scope& at, Value moved, Value kept) {
    return MergeBlock(at, Sums(options) ? moved + kept : Concat({moved, kept}), options);
  };
  for (int i = last; i > 0; --i) {
    const Scope lateral = s / "lateral_convs" / (last - i);
    maps[i] =
        (options.block == kCsp || options.block == kActivatedElan ? ConvNormSilu : Unactivated)(
            lateral, maps[i], options.width, {});
    maps[i - 1] = merge(s / "fpn_blocks" / (last - i), Upsample(maps[i], 2), maps[i - 1]);
  }
  for (int i = 0; i < last; ++i) {
    maps[i + 1] = merge(s / "pan_blocks" / i, Halve(s / "downsample_convs" / i, maps[i], options),
                        maps[i + 1]);
  }
  return maps;
}

}  // namespace libreyolo::models
