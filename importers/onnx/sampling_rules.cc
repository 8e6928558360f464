// The operators that interpolate between pixels.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "importers/onnx/arithmetic.h"
#include "importers/onnx/movement.h"
#include "importers/onnx/recognize.h"
#include "importers/onnx/rules.h"
#include "libreyolo/image/resample.h"

namespace libreyolo::importer {
namespace {

using graph::Op;

// How one axis is resized: each output is a weighted sum of `width` inputs.
struct Resampling {
  int64_t from, to, width = 1;
  Shape places;
  std::vector<double> weights;

  // Whether each output has the inputs that `place_of` gives it by linear interpolation.
  bool Interpolates(absl::FunctionRef<double(int64_t)> place_of) const {
    for (int64_t i = 0; i < to; ++i) {
      double place = 0;
      for (int64_t tap = i * width; tap < (i + 1) * width; ++tap)
        place += weights[tap] * static_cast<double>(places[tap]);
      if (std::abs(place - std::clamp<double>(place_of(i), 0, static_cast<double>(from - 1))) >
          1e-4)
        return false;
    }
    return true;
  }
};

// Where in the input an output lies.
double SourcePlace(std::string_view transformation, double i, double from, double to,
                   double scale) {
  if (transformation == "half_pixel") return (i + 0.5) / scale - 0.5;
  if (transformation == "pytorch_half_pixel") return to > 1 ? (i + 0.5) / scale - 0.5 : 0;
  if (transformation == "half_pixel_symmetric")
    return from / 2 * (1 - to / (from * scale)) + (i + 0.5) / scale - 0.5;
  if (transformation == "align_corners")
    return from * scale == 1 ? 0 : i * (from - 1) / (from * scale - 1);
  if (transformation == "asymmetric") return i / scale;
  if (transformation == "tf_half_pixel_for_nn") return (i + 0.5) / scale;
  Unsupported("the transformation ", transformation, " is not supported");
}

Resampling ResamplingOf(const Call& call, int64_t from, int64_t to, double scale) {
  const bool old = call.opset() < 11;
  const std::string mode = call.Text("mode", "nearest"),
                    rounding = call.Text("nearest_mode", old ? "floor" : "round_prefer_floor"),
                    transformation = call.Text("coordinate_transformation_mode",
                                               old ? "asymmetric" : "half_pixel");
  Require(mode == "nearest" || mode == "linear" || mode == "cubic", "there is no mode ", mode);
  const double squeeze = call.Integer("antialias", 0) != 0 ? std::min(scale, 1.0) : 1;
  const double radius = std::ceil((mode == "cubic" ? 2 : 1) / squeeze),
               a = call.Number("cubic_coeff_a", -0.75);
  const bool drops_outside = call.Integer("exclude_outside", 0) != 0;
  Require(from > 0, "an axis without elements cannot grow");
  Resampling taps = {from, to, mode == "nearest" ? 1 : 2 * static_cast<int64_t>(radius)};
  if (to * taps.width > 1 << 24) TooLarge("an axis is resized to over 2^24 samples");
  const auto last = static_cast<double>(from - 1);
  for (int64_t i = 0; i < to; ++i) {
    const double place = SourcePlace(transformation, static_cast<double>(i), last + 1,
                                     static_cast<double>(to), scale);
    if (mode == "nearest") {
      // A place that should be whole, or halfway, may have missed that by a rounding.
      const double clean = std::nearbyint(place * 65536) / 65536;
      const double nearest = rounding == "floor"               ? std::floor(clean)
                             : rounding == "ceil"              ? std::ceil(clean)
                             : rounding == "round_prefer_ceil" ? std::floor(clean + 0.5)
                                                               : std::ceil(clean - 0.5);
      taps.places.push_back(static_cast<int64_t>(std::clamp(nearest, 0.0, last)));
      taps.weights.push_back(1);
      continue;
    }
    double total = 0;
    for (int64_t tap = 0; tap < taps.width; ++tap) {
      const double at = std::floor(place) - radius + 1 + static_cast<double>(tap),
                   distance = (at - place) * squeeze;
      const double weight =
          mode == "cubic" ? CubicWeight(distance, a) : std::max(1 - std::abs(distance), 0.0);
      taps.places.push_back(static_cast<int64_t>(std::clamp(at, 0.0, last)));
      total += taps.weights.emplace_back(drops_outside && (at < 0 || at > last) ? 0 : weight);
    }
    for (double& weight : std::span(taps.weights).last(taps.width)) weight /= total;
  }
  return taps;
}

Symbol Resampled(const Symbol& x, int axis, const Resampling& taps) {
  if (taps.width == 1) return Take(x, axis, IntegerList(taps.places));
  const int64_t outer = x.Count(0, axis), inner = x.Count(axis + 1, x.rank());
  return Custom("resample", {x}, x.type, With(x.shape, axis, taps.to),
                [=](auto in, Elements out, ThreadPool& pool) {
                  pool.ParallelFor(outer, [&](int64_t line) {
                    for (int64_t i = 0; i < taps.to; ++i) {
                      for (int64_t j = 0; j < inner; ++j) {
                        double sum = 0;
                        for (int64_t tap = i * taps.width; tap < (i + 1) * taps.width; ++tap)
                          sum += taps.weights[tap] *
                                 in[0][(line * taps.from + taps.places[tap]) * inner + j];
                        out.Set((line * taps.to + i) * inner + j, sum);
                      }
                    }
                  });
                });
}

// The engine's operator for this resizing of a feature map, if it has one.
std::optional<Symbol> ResizedByEngine(const Symbol& x, const Shape& shape, const Resampling& down,
                                      const Resampling& across) {
  const auto both = [&](auto place_of) {
    return std::ranges::all_of(std::array{&down, &across}, [&](const Resampling* taps) {
      return taps->Interpolates([&](int64_t i) {
        return place_of(static_cast<double>(i), static_cast<double>(taps->from),
                        static_cast<double>(taps->to));
      });
    });
  };
  const int64_t factor = down.to / down.from;
  if (down.width == 1 && down.to == factor * down.from && across.to == factor * across.from &&
      both([&](double i, double, double) { return std::floor(i / static_cast<double>(factor)); }))
    return Apply(Op::kUpsample, {x}, {}, shape);
  if (down.width != 2 || across.width != 2) return std::nullopt;
  if (both([](double i, double from, double to) { return (i + 0.5) * from / to - 0.5; }))
    return Apply(Op::kResize, {x}, graph::ResizeOptions{false}, shape);
  if (both([](double i, double from, double to) { return i * (from - 1) / std::max(to - 1, 1.0); }))
    return Apply(Op::kResize, {x}, graph::ResizeOptions{true}, shape);
  return std::nullopt;
}

// The result's shape, and the scale of each axis.
std::pair<Shape, std::vector<double>> ResizedShape(const Call& call) {
  const Symbol& x = call[0];
  Shape axes(x.rank()), shape = x.shape;
  std::iota(axes.begin(), axes.end(), 0);
  axes = call.Integers("axes", axes);
  const bool sized = call.has(3) && call[3].size() > 0;
  std::vector<double> stated = call[sized               ? 3
                                    : call.opset() < 11 ? 1
                                                        : 2]
                                   .Numbers(),
                      scales(x.rank(), 1);
  Require(stated.size() == axes.size(), "each axis needs one size or scale");
  const auto side = [&](size_t i) { return static_cast<double>(x.shape[x.Axis(axes[i])]); };
  for (size_t i = 0; sized && i < axes.size(); ++i)
    stated[i] = side(i) > 0 ? stated[i] / side(i) : 1;
  const std::string policy = call.Text("keep_aspect_ratio_policy", "stretch");
  if (sized && policy != "stretch")
    stated.assign(axes.size(),
                  policy == "not_larger" ? std::ranges::min(stated) : std::ranges::max(stated));
  for (size_t i = 0; i < axes.size(); ++i) {
    Require(stated[i] > 1e-9 && stated[i] * side(i) <= kMaxElements,
            "a size or scale is out of range");
    scales[x.Axis(axes[i])] = stated[i];
    // Runtimes multiply by a scale in single precision.
    shape[x.Axis(axes[i])] = static_cast<int64_t>(sized ? stated[i] * side(i) + 0.5
                                                        : static_cast<float>(stated[i] * side(i)));
  }
  CheckShape(shape);
  return {shape, scales};
}

Lowered Resize(const Call& call) {
  Symbol x = call[0];
  const auto [shape, scales] = ResizedShape(call);
  if (ElementCount(shape) == 0) return Zeros(x.type, shape);
  const auto taps = [&](int axis) {
    return ResamplingOf(call, x.shape[axis], shape[axis], scales[axis]);
  };
  if (taps(x.Axis(-1)).width > 1) x = call.Floats(0);
  if (x.rank() == 4 && x.is_float() && scales[0] == 1 && scales[1] == 1 && shape != x.shape) {
    if (std::optional<Symbol> resized = ResizedByEngine(x, shape, taps(2), taps(3)))
      return *resized;
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (scales[axis] != 1) x = Resampled(x, axis, taps(axis));
  }
  return x;
}

// How GridSample finds the pixels around a place, along one axis.
struct SampledAxis {
  enum class Outside { kZeros, kBorder, kReflection };
  static constexpr int kMaxTaps = 4;
  struct Tap {
    int64_t pixel;
    float weight;
  };

  float Reflected(float place) const {
    const float low = aligned ? 0 : -0.5f, range = static_cast<float>(length) - (aligned ? 1 : 0);
    if (range == 0) return 0;
    const float folded = std::fmod(std::abs(place - low), 2 * range);
    return low + (folded <= range ? folded : 2 * range - folded);
  }

  // Returns how many taps there are. Those on zeros are left out.
  int Taps(float coordinate, Tap* taps) const {
    const auto last = static_cast<float>(length - 1);
    float place = aligned ? (coordinate + 1) / 2 * last : ((coordinate + 1) * (last + 1) - 1) / 2;
    if (!std::isfinite(place)) return 0;
    if (width == 1) place = std::nearbyint(place);
    int count = 0;
    for (int tap = 0; tap < width; ++tap) {
      float at = std::floor(place) + static_cast<float>(width == 4 ? tap - 1 : tap);
      const float weight = width == 4 ? static_cast<float>(CubicWeight(at - place, -0.75))
                                      : 1 - std::abs(at - place);
      if (outside == Outside::kReflection) at = Reflected(at);
      if (outside == Outside::kZeros && (at < 0 || at > last)) continue;
      taps[count++] = {static_cast<int64_t>(std::clamp(at, 0.f, last)), weight};
    }
    return count;
  }

  int64_t length;
  int width;  // 1 for the nearest pixel, 2 for linear, and 4 for cubic interpolation.
  bool aligned;
  Outside outside;
};

Lowered GridSample(const Call& call) {
  using enum SampledAxis::Outside;
  const Symbol x = Cast(call.Floats(0), DType::kFloat32), grid = Cast(call[1], DType::kFloat32);
  if (x.rank() != 4) Unsupported("only two spatial axes are supported");
  Require(
      grid.rank() == 4 && grid.shape[0] == x.shape[0] && grid.shape[3] == 2 && x.Count(2, 4) > 0,
      "it takes a feature map and a grid of [batch, rows, columns, 2]");
  const std::string mode = call.Text("mode", "linear"),
                    padding = call.Text("padding_mode", "zeros");
  const SampledAxis down = {x.shape[2],
                            mode == "nearest"         ? 1
                            : mode.ends_with("cubic") ? 4
                                                      : 2,
                            call.Integer("align_corners", 0) != 0,
                            padding == "zeros"    ? kZeros
                            : padding == "border" ? kBorder
                                                  : kReflection};
  SampledAxis across = down;
  across.length = x.shape[3];
  const int64_t channels = x.shape[1], points = grid.Count(1, 3), total = grid.Count(0, 3);
  const auto sample = [=](const float* map, const float* place, float* __restrict sum) {
    SampledAxis::Tap rows[SampledAxis::kMaxTaps], columns[SampledAxis::kMaxTaps];
    const int column_count = across.Taps(place[0], columns);
    std::fill_n(sum, channels, 0.f);
    for (const SampledAxis::Tap& row : std::span(rows, down.Taps(place[1], rows))) {
      for (const SampledAxis::Tap& column : std::span(columns, column_count)) {
        const float* pixel = map + (row.pixel * across.length + column.pixel) * channels;
        const float weight = row.weight * column.weight;
        for (int64_t c = 0; c < channels; ++c) sum[c] += weight * pixel[c];
      }
    }
  };
  const int64_t map_size = x.Count(1, 4);
  const bool plain = down.width == 2 && !down.aligned && down.outside == kZeros;
  const Symbol samples =
      Custom(plain ? kPlainGridSample : "grid_sample", {MoveAxis(x, 1, 3), grid}, x.type,
             With(grid.shape, 3, channels), [=](auto in, Elements out, ThreadPool& pool) {
               constexpr int64_t kRun = 256;
               pool.ParallelFor((total + kRun - 1) / kRun, [&](int64_t task) {
                 for (int64_t i = task * kRun; i < std::min(total, (task + 1) * kRun); ++i)
                   sample(in[0].floats() + i / points * map_size, in[1].floats() + 2 * i,
                          out.floats() + i * channels);
               });
             });
  return Cast(MoveAxis(samples, 3, 1), call[0].type);
}

constexpr Rule kSamplingRules[] = {
    {"GridSample", GridSample},
    {"Resize", Resize},
    {"Upsample", Resize},
    {"com.microsoft.GridSample", GridSample},
};

}  // namespace

std::span<const Rule> SamplingRules() { return kSamplingRules; }

}  // namespace libreyolo::importer
