// The operators that slide a window: convolutions and pooling.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "importers/onnx/arithmetic.h"
#include "importers/onnx/movement.h"
#include "importers/onnx/rules.h"

namespace libreyolo::importer {
namespace {

using graph::Op;

// How a window slides along one axis.
struct Slide {
  int64_t window, stride, dilation, before, after;

  int64_t reach() const { return (window - 1) * dilation + 1; }
  friend bool operator==(const Slide&, const Slide&) = default;
};
using Slides = std::vector<Slide>;

// The first of the two parts of a padding that `auto_pad` asks for.
int64_t LeadingPart(const Call& call, int64_t total) {
  return call.Text("auto_pad") == "SAME_UPPER" ? total >> 1 : total - (total >> 1);
}

bool PadsToSame(const Call& call) { return call.Text("auto_pad").starts_with("SAME"); }

// One for each axis after the channels, with the padding that the node states.
Slides StatedSlides(const Call& call, const Shape& window) {
  const size_t count = window.size();
  const Shape strides = call.Integers("strides", Shape(count, 1)),
              dilations = call.Integers("dilations", Shape(count, 1)),
              pads = call.Integers("pads", Shape(2 * count, 0));
  Require(count > 0 && call[0].shape.size() == count + 2 && strides.size() == count &&
              dilations.size() == count && pads.size() == 2 * count,
          "its window does not match an input of ", ShapeText(call[0].shape));
  Slides slides;
  for (size_t i = 0; i < count; ++i) {
    const Slide s = {window[i], strides[i], dilations[i], pads[i], pads[i + count]};
    Require(std::min({s.window, s.stride, s.dilation}) > 0 && std::min(s.before, s.after) >= 0,
            "a window, stride or dilation is not positive, or a padding is negative");
    if (std::max({s.window, s.stride, s.dilation, s.before, s.after}) > 4096)
      TooLarge("a window, stride, dilation or padding is over 4096");
    slides.push_back(s);
  }
  return slides;
}

Slides SlidesOf(const Call& call, const Shape& window) {
  Slides slides = StatedSlides(call, window);
  for (int axis = 2; Slide& s : slides) {
    const int64_t length = call[0].shape[axis++];
    if (PadsToSame(call)) {
      const int64_t total =
          std::max<int64_t>((length - 1) / s.stride * s.stride + s.reach() - length, 0);
      s.before = LeadingPart(call, total);
      s.after = total - s.before;
    }
    Require(length + s.before + s.after >= s.reach(), "the window is larger than the padded input");
  }
  return slides;
}

int64_t Steps(const Slide& s, int64_t length) {
  return (length + s.before + s.after - s.reach()) / s.stride + 1;
}

// Puts `gap` zeros between the elements of an axis.
Symbol Spread(const Symbol& x, int axis, int64_t gap) {
  if (gap == 0) return x;
  Shape apart = x.shape;
  apart.insert(apart.begin() + axis + 1, 1);
  const int64_t length = x.shape[axis] * (gap + 1);
  const Symbol spread = Pad(Reshape(x, apart), axis + 1, 0, gap, Scalar(0, x.type));
  return Slice(Reshape(spread, With(x.shape, axis, length)), axis, 0, length - gap);
}

bool IsUnpadded(const Slides& slides) {
  return std::ranges::all_of(slides, [](const Slide& s) { return s.before + s.after == 0; });
}

// If a feature map is another with a row and then a column of zeros added, returns that one.
// Windows can imagine those zeros, which saves a copy.
std::optional<Symbol> WithoutTrailingZeros(const Symbol& x) {
  if (x.known() || x.rank() != 4) return std::nullopt;
  const graph::Graph& graph = x.builder->graph;
  graph::NodeId id = x.node;
  for (const int axis : {3, 2}) {
    const graph::Node& node = graph[id];
    if (node.op != Op::kConcat || node.inputs.size() != 2 ||
        node.get<graph::AxisOptions>().axis != axis)
      return std::nullopt;
    const graph::Node& border = graph[node.inputs[1]];
    if (border.op != Op::kParameter || border.dims[axis] != graph::Dim(1) ||
        std::ranges::any_of(x.builder->parameters.Find(border.name)->floats(),
                            [](float value) { return value != 0; }))
      return std::nullopt;
    id = node.inputs[0];
  }
  return Symbol{x.type, ShapeForBatch(graph[id].dims, 1), {}, x.builder, id};
}

// The engine's convolution has one dilation, and pads both ends of an axis alike. In integers it
// also has one stride and padding for both axes. The rest is done around it.
Symbol Convolve(Symbol x, Symbol weights, const std::optional<Symbol>& bias, Slides slides,
                int64_t groups) {
  if (slides.size() > 2) Unsupported("three or more spatial axes are not supported");
  if (slides.size() == 1) {
    const auto flat = [](const Symbol& t) {
      return Reshape(t, {t.shape[0], t.shape[1], 1, t.shape[2]});
    };
    slides.insert(slides.begin(), {1, slides[0].stride, slides[0].dilation, 0, 0});
    const Symbol y = Convolve(flat(x), flat(weights), bias, slides, groups);
    return Reshape(y, {y.shape[0], y.shape[1], y.shape[3]});
  }
  if (const std::optional<Symbol> bare = WithoutTrailingZeros(x); bare && IsUnpadded(slides)) {
    x = *bare;
    for (Slide& s : slides) s.after = 1;
  }
  const Shape sides = {Steps(slides[0], x.shape[2]), Steps(slides[1], x.shape[3])};
  const bool shares_axes = !x.known() && x.builder->graph[x.node].op == Op::kFakeQuant;
  Shape strides, paddings;
  for (const Slide& s : slides) {
    strides.push_back(s.stride);
    paddings.push_back(std::min(s.before, s.after));
  }
  if (shares_axes) {
    strides.assign(2, std::gcd(strides[0], strides[1]));
    paddings.assign(2, std::ranges::min(paddings));
  }
  const int64_t dilation = std::gcd(slides[0].dilation, slides[1].dilation);
  const bool trailing = std::ranges::all_of(std::array{0, 1}, [&](int i) {
    return slides[i].before == paddings[i] && slides[i].after == paddings[i] + 1;
  });
  for (const int i : {0, 1}) {
    const Slide& s = slides[i];
    weights = Spread(weights, 2 + i, s.dilation / dilation - 1);
    if (!trailing)
      x = Pad(x, 2 + i, s.before - paddings[i], s.after - paddings[i], Scalar(0, x.type));
  }

  graph::ConvOptions options = {static_cast<int>(strides[1]), static_cast<int>(paddings[1]),
                                static_cast<int>(dilation), static_cast<int>(groups), trailing};
  if (strides[0] != strides[1]) options.row_stride = strides[0];
  if (paddings[0] != paddings[1]) options.row_padding = paddings[0];
  Symbols operands = {LayerInput(x, x.shape, weights), weights};
  if (bias) operands.push_back(*bias);
  Symbol y = Apply(Op::kConv, operands, options);
  for (const int i : {0, 1}) y = Strided(y, 2 + i, 0, sides[i], slides[i].stride / strides[i]);
  return y;
}

// The engine packs weights beforehand, so they must be known.
Symbol Weights(const Call& call, int input) {
  if (!call[input].known()) throw NotKnown();
  Require(call[input].size() > 0, "it has no weights");
  return Cast(call[input], DType::kFloat32);
}

int64_t GroupsOf(const Call& call, const Symbol& weights) {
  const int64_t groups = call.Integer("group", 1);
  Require(weights.rank() > 2 && groups > 0 && weights.shape[0] % groups == 0,
          "its weights do not match its groups");
  return groups;
}

Lowered Conv(const Call& call) {
  const Symbol weights = Weights(call, 1);
  const int64_t groups = GroupsOf(call, weights);
  return Convolve(call.Floats(0), weights,
                  call.has(2) ? std::optional(Weights(call, 2)) : std::nullopt,
                  SlidesOf(call, Shape(weights.shape.begin() + 2, weights.shape.end())), groups);
}

// What ONNX Runtime's optimizer makes of a convolution, a sum and an activation.
Lowered FusedConv(const Call& call) {
  Symbol y = Conv(call)[0];
  if (call.has(3)) y = y + call[3];
  const std::string activation = call.Text("activation");
  std::vector<double> numbers = call.Numbers("activation_params");
  numbers.resize(2);
  if (activation.empty()) return y;
  if (activation == "Relu") return AtLeast(y, 0);
  if (activation == "Sigmoid") return Elementwise(Op::kSigmoid, y);
  if (activation == "Tanh") return Tanh(y);
  if (activation == "LeakyRelu") return Elementwise(Op::kPRelu, y, Scalar(numbers[0]));
  if (activation == "Clip") return AtMost(AtLeast(y, numbers[0]), numbers[1]);
  if (activation == "HardSigmoid") return HardSigmoid(y, numbers[0], numbers[1]);
  Unsupported("the activation ", activation, " is not supported");
}

// Each of the stride x stride outputs of an input pixel is a plain convolution with some of the
// taps. They are computed as channels, and then interleaved.
Lowered ConvTranspose(const Call& call) {
  Symbol x = call.Floats(0), weights = Weights(call, 1);
  const int64_t groups = GroupsOf(call, weights);
  Slides slides = StatedSlides(call, Shape(weights.shape.begin() + 2, weights.shape.end()));
  if (slides.size() > 2) Unsupported("three or more spatial axes are not supported");
  Shape extra = call.Integers("output_padding", Shape(slides.size(), 0)),
        wanted = call.Integers("output_shape");
  Require(extra.size() == slides.size() && (wanted.empty() || wanted.size() == slides.size()),
          "its lists differ in length");
  CheckShape(extra);
  CheckShape(wanted);
  const bool flat = slides.size() == 1;
  if (flat) {
    x = Reshape(x, {x.shape[0], x.shape[1], 1, x.shape[2]});
    weights = Reshape(weights, {weights.shape[0], weights.shape[1], 1, weights.shape[2]});
    slides.insert(slides.begin(), {1, 1, 1, 0, 0});
    extra.insert(extra.begin(), 0);
    if (!wanted.empty()) wanted.insert(wanted.begin(), 1);
  }
  Slides phases;
  Shape sides;
  for (int i = 0; i < 2; ++i) {
    Slide& s = slides[i];
    const int64_t length = x.shape[2 + i], whole = (length - 1) * s.stride + s.reach() + extra[i];
    if (!wanted.empty() || PadsToSame(call)) {
      const int64_t total = whole - (wanted.empty() ? length * s.stride : wanted[i]);
      s.before = std::max<int64_t>(LeadingPart(call, total), 0);
      s.after = total - s.before;
    }
    sides.push_back(whole - s.before - s.after);
    Require(sides[i] > 0, "the padding leaves no output");
    const int64_t taps = (s.reach() - 1) / s.stride + 1,
                  steps = (whole - s.after - 1) / s.stride + 1;
    phases.push_back({taps, 1, 1, taps - 1, std::max(steps - length, taps - 1)});
    weights = Pad(Spread(weights, 2 + i, s.dilation - 1), 2 + i, 0, taps * s.stride - s.reach(),
                  Scalar(0));
  }
  const int64_t down = slides[0].stride, across = slides[1].stride, rows = phases[0].window,
                columns = phases[1].window, in = weights.shape[0] / groups, out = weights.shape[1];
  weights = Permute(Reshape(weights, {groups, in, out, rows, down, columns, across}),
                    {0, 4, 6, 2, 1, 3, 5});
  weights = Strided(Strided(weights, 5, rows - 1, rows, -1), 6, columns - 1, columns, -1);
  const int64_t channels = groups * down * across * out;
  std::optional<Symbol> bias;
  if (call.has(2)) {
    bias =
        Reshape(Expand(Reshape(Weights(call, 2), {groups, 1, out}), {groups, down * across, out}),
                {channels});
  }
  Symbol y = Convolve(x, Reshape(weights, {channels, in, rows, columns}), bias, phases, groups);
  const Shape s = y.shape;
  y = Permute(Reshape(y, {s[0], groups, down, across, out, s[2], s[3]}), {0, 1, 4, 5, 2, 6, 3});
  y = Reshape(y, {s[0], groups * out, s[2] * down, s[3] * across});
  for (const int i : {0, 1}) y = Slice(y, 2 + i, slides[i].before, slides[i].before + sides[i]);
  return flat ? Reshape(y, {s[0], groups * out, sides[1]}) : y;
}

// The maximum or the mean of each window, in which the padding is minus infinity or 0.
Symbol PoolPadded(Symbol x, const Slides& slides, bool largest) {
  const Slide& first = slides[0];
  const bool square = slides.size() == 2 && first.dilation == 1 && slides[1].dilation == 1 &&
                      first.window == slides[1].window && first.stride == slides[1].stride;
  if (square && largest && first.window > 1 && first == slides[1] && first.before == 0) {
    // After a ReLU, a padding of zeros changes no maximum.
    const bool rectified = !x.known() && x.builder->graph[x.node].op == Op::kRelu;
    const std::optional<Symbol> bare = first.after == 0 ? WithoutTrailingZeros(x) : std::nullopt;
    if (bare || (first.after == 1 && rectified)) {
      return Apply(Op::kMaxPool, {bare.value_or(x)},
                   graph::PoolOptions{.window = static_cast<int>(first.window),
                                      .stride = static_cast<int>(first.stride),
                                      .trailing_zeros = 1});
    }
  }
  const bool even = square && first == slides[1] && first.before == first.after &&
                    2 * first.before <= first.window;
  for (int axis = 2; const Slide& s : slides) {
    if (!even) x = Pad(x, axis++, s.before, s.after, Scalar(largest ? -INFINITY : 0, x.type));
  }
  if (square) {
    return Apply(largest ? Op::kMaxPool : Op::kAveragePool, {x},
                 graph::PoolOptions{static_cast<int>(first.window), static_cast<int>(first.stride),
                                    static_cast<int>(even ? first.before : 0)});
  }
  for (int axis = 2; const Slide& s : slides) {
    const int64_t steps = (x.shape[axis] - s.reach()) / s.stride + 1;
    Symbol pooled = Strided(x, axis, 0, steps, s.stride);
    for (int64_t tap = 1; tap < s.window; ++tap) {
      pooled = Elementwise(largest ? Op::kMaximum : Op::kAdd, pooled,
                           Strided(x, axis, tap * s.dilation, steps, s.stride));
    }
    x = largest ? pooled : pooled / static_cast<double>(s.window);
    ++axis;
  }
  return x;
}

template <bool kLargest>
Lowered Pool(const Call& call) {
  if (call.outputs() > 1) Unsupported("its second output is not supported");
  const Symbol x = Cast(call[0], DType::kFloat32);
  const Slides stated = SlidesOf(call, call.Integers("kernel_shape"));
  Slides slides = stated;
  for (int axis = 2; Slide& s : slides) {
    const int64_t length = x.shape[axis++], next = Steps(s, length) * s.stride;
    // One more window covers what is left over, unless it would start in the padding.
    if (call.Integer("ceil_mode", 0) != 0 && next < length + s.before &&
        (length + s.before + s.after - s.reach()) % s.stride != 0)
      s.after = next + s.reach() - length - s.before;
  }
  Symbol y = PoolPadded(x, slides, kLargest);
  const bool counts_padding = call.Integer("count_include_pad", 0) != 0;
  for (int axis = 2; !kLargest && axis < x.rank(); ++axis) {
    const Slide& s = stated[axis - 2];
    if (counts_padding ? s == slides[axis - 2] : s.before + slides[axis - 2].after == 0) continue;
    const int64_t low = counts_padding ? -s.before : 0,
                  high = x.shape[axis] + (counts_padding ? s.after : 0);
    y = y * Table(y.type, With(Shape(y.rank() - axis, 1), 0, y.shape[axis]), [&](int64_t step) {
          double counted = 0;
          for (int64_t tap = 0, at = step * s.stride - s.before; tap < s.window;
               ++tap, at += s.dilation)
            counted += at >= low && at < high;
          return static_cast<double>(s.window) / counted;
        });
  }
  return Cast(y, call[0].type);
}

constexpr Rule kWindowRules[] = {
    {"AveragePool", Pool<false>},           {"Conv", Conv},
    {"ConvTranspose", ConvTranspose},       {"MaxPool", Pool<true>},
    {"com.microsoft.FusedConv", FusedConv},
};

}  // namespace

std::span<const Rule> WindowRules() { return kWindowRules; }

}  // namespace libreyolo::importer
