#include "libreyolo/models/blocks/maps.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "libreyolo/image/preprocess.h"
#include "libreyolo/models/blocks/transformer.h"

namespace libreyolo::models {

using namespace graph;

Value BiasedConv(const Scope& s, Value x, int width, int size, int stride) {
  return Conv(s, x, width, {.size = size, .stride = stride, .bias = true});
}

Value NumberedConvBn(const Scope& s, int first, Value x, int width,
                     const ConvLayerOptions& options) {
  return BatchNorm(s / (first + 1), Conv(s / first, x, width, options));
}

// An ordinary convolution with outputs for each place in the enlarged pixel.
Value TransposedConv(const Scope& s, Value x, int width, int stride, int size) {
  size = std::max(size, stride);
  const int inputs = x.channels(), places = stride * stride, padding = (size - stride) / 2,
            reach = padding > 0, side = 2 * reach + 1;
  const float bound = 1 / std::sqrt(static_cast<float>(inputs));
  s.DeclareModule("ConvTranspose2d");
  const Value stored = s.DeclareParameter("weight", {inputs, width, size, size}, {-bound, bound});
  const Value bias = s.DeclareParameter("bias", {width}, {-bound, bound});
  const Value taps = Reshape(Permute(stored, {2, 3, 1, 0}), {1, size * size, width * inputs});
  const Value order = Indices(s.graph(), places * side * side, [&](int i) {
    const auto [place, tap] = std::div(i, side * side);
    const int row = place / stride + padding - stride * (tap / side - reach),
              column = place % stride + padding - stride * (tap % side - reach);
    return std::min(row, column) < 0 || std::max(row, column) >= size ? size * size
                                                                      : row * size + column;
  });
  const Value chosen =
      Gather(Concat({taps, Expand(Scalar(s.graph(), 0), {1, 1, width * inputs})}), order);
  const Value weights =
      Reshape(Permute(Reshape(chosen, {places, side * side, width * inputs}), {0, 2, 1}),
              {places * width, inputs, side, side});
  const Value small =
      Conv(x, weights, Reshape(Expand(bias, {places, width}), {places * width}), {.padding = reach})
          .Named(s.name());
  return Reshape(Permute(Reshape(small, {x.batch(), stride, stride, width, x.height(), x.width()}),
                         {0, 3, 4, 1, 5, 2}),
                 {x.batch(), width, stride * x.height(), stride * x.width()});
}

Value GroupNorm(const Scope& s, Value x, int groups) {
  const int channels = x.channels(), members = channels / groups;
  s.DeclareModule("GroupNorm");
  const Value weight = s.DeclareParameter("weight", {channels}, Initializer::Constant(1)),
              bias = s.DeclareParameter("bias", {channels}, {});
  const auto mean = [&](Value map) {
    const Value sums = RowSum(Reshape(Mean(map), {x.batch(), groups, members}));
    return Reshape(Expand(sums * (1 / static_cast<float>(members)), {x.batch(), groups, members}),
                   {x.batch(), channels, 1, 1});
  };
  const Value centred = x - mean(x);
  const Value scale = Reshape(weight, {channels, 1, 1}) / Sqrt(mean(centred * centred) + 1e-5f);
  return (centred * scale + Reshape(bias, {channels, 1, 1})).Named(s.name());
}

Value NormPixels(const Scope& s, Value x, float eps) {
  return FeatureMapOf(LayerNorm(s, Tokens(x), eps), x.height(), x.width());
}

Value PixelShuffle(Value x, int factor) {
  const int width = x.channels() / (factor * factor);
  return Reshape(Permute(Reshape(x, {x.batch(), width, factor, factor, x.height(), x.width()}),
                         {0, 1, 4, 2, 5, 3}),
                 {x.batch(), width, factor * x.height(), factor * x.width()});
}

Value PixelUnshuffle(Value x, int factor) {
  const int rows = x.height() / factor, columns = x.width() / factor;
  return Reshape(Permute(Reshape(x, {x.batch(), x.channels(), rows, factor, columns, factor}),
                         {0, 1, 3, 5, 2, 4}),
                 {x.batch(), x.channels() * factor * factor, rows, columns});
}

Value RepeatEdges(Value x, int axis, int before, int after) {
  std::vector<Value> parts;
  const auto repeat = [&](int line, int count) {
    Dims dims = x.dims();
    dims[axis] = count;
    const Value edge = Slice(x, axis, line, line + 1);
    if (count > 0) parts.push_back(count == 1 ? edge : Expand(edge, dims));
  };
  repeat(0, before);
  parts.push_back(x);
  repeat(x.dim(axis) - 1, after);
  return Concat(parts, axis);
}

Value RepeatBorder(Value x) { return RepeatEdges(RepeatEdges(x, 3, 1, 1), 2, 1, 1); }

Value ByChannel(Graph& graph, std::span<const float> values) {
  return Constant(graph, Tensor::FromFloats({std::ssize(values), 1, 1}, values));
}

Value ImageNetStandardized(Value images) {
  return (images - ByChannel(images.graph(), kImageNetMeans)) /
         ByChannel(images.graph(), kImageNetDeviations);
}

Value LeakyRelu(Value x, float slope) { return PRelu(x, Scalar(x.graph(), slope)); }

Value Tanh(Value x) { return Sigmoid(x * 2) * 2 + -1; }

}  // namespace libreyolo::models
