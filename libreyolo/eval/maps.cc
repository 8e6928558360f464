#include "libreyolo/eval/maps.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <numbers>
#include <utility>
#include <vector>

namespace libreyolo::eval {

namespace {

constexpr double kTiny = 0x1p-52;
constexpr int kStepsPerDegree = 1000;

struct Moments {
  double count = 0, a = 0, b = 0, aa = 0, bb = 0, ab = 0;

  void Add(double x, double y) {
    *this = {count + 1, a + x, b + y, aa + x * x, bb + y * y, ab + x * y};
  }
  // Sums around the means.
  double SpreadOfA() const { return std::max(0.0, aa - a * a / count); }
  double SpreadOfB() const { return std::max(0.0, bb - b * b / count); }
  double Together() const { return ab - a * b / count; }
};

double LowerMedian(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// With a Gaussian of 11 taps, and zeros beyond the edges.
std::vector<double> Blurred(std::vector<double> plane, ImageSize size) {
  double taps[11], total = 0;
  for (int i = 0; i < 11; ++i) total += taps[i] = std::exp(-(i - 5) * (i - 5) / 4.5);
  for (int pass = 0; pass < 2; ++pass) {  // Along the rows, written as columns.
    std::vector<double> turned(plane.size());
    for (int64_t y = 0; y < size.height; ++y) {
      for (int64_t x = 0; x < size.width; ++x) {
        double sum = 0;
        for (int64_t at = std::max<int64_t>(x - 5, 0); at < std::min<int64_t>(x + 6, size.width);
             ++at)
          sum += taps[at - x + 5] * plane[y * size.width + at];
        turned[x * size.height + y] = sum / total;
      }
    }
    plane = std::move(turned);
    size = {size.width, size.height};
  }
  return plane;
}

double Ssim(const Map& a, const Map& b) {
  if (std::min(a.size.height, a.size.width) < 11) return a.values == b.values;
  double sum = 0;
  for (int channel = 0; channel < a.channels; ++channel) {
    const auto local = [&](auto term) {
      std::vector<double> plane;
      for (size_t i = channel; i < a.values.size(); i += a.channels)
        plane.push_back(term(double{a.values[i]}, double{b.values[i]}));
      return Blurred(std::move(plane), a.size);
    };
    const auto xs = local([](double x, double) { return x; }),
               ys = local([](double, double y) { return y; });
    const auto squares = local([](double x, double y) { return x * x + y * y; }),
               products = local(std::multiplies());
    for (size_t i = 0; i < xs.size(); ++i) {
      const double product = xs[i] * ys[i], square = xs[i] * xs[i] + ys[i] * ys[i];
      sum += (2 * product + 1e-4) * (2 * (products[i] - product) + 9e-4) /
             ((square + 1e-4) * (squares[i] - square + 9e-4));
    }
  }
  return std::clamp(sum / static_cast<double>(a.values.size()), 0.0, 1.0);
}

// Fan et al. 2017: half for how evenly the object and the background are found, and half for the
// structure of the four parts around the object's centre.
double StructureMeasure(const Map& matte, const Map& label) {
  const int64_t width = label.size.width, pixels = std::ssize(label.values);
  Moments all, sides[2], parts[4];
  double centre_x = 0, centre_y = 0;
  for (int64_t i = 0; i < pixels; ++i) {
    const double found = matte.values[i], truth = label.values[i];
    const int64_t y = i / width;
    all.Add(found, truth);
    sides[truth > 0.5].Add(truth > 0.5 ? found : 1 - found, 0);
    centre_x += truth * static_cast<double>(i % width);
    centre_y += truth * static_cast<double>(y);
  }
  if (all.b == 0 || all.b == all.count)
    return all.b == 0 ? 1 - all.a / all.count : all.a / all.count;
  const int64_t last_x = std::lrint(centre_x / all.b), last_y = std::lrint(centre_y / all.b);
  for (int64_t i = 0; i < pixels; ++i)
    parts[2 * (i / width > last_y) + (i % width > last_x)].Add(matte.values[i], label.values[i]);
  double score = 0;
  for (const Moments& side : sides) {
    const double mean = side.a / side.count;
    if (side.count > 0)
      score += side.count / all.count * 2 * mean /
               (mean * mean + 1 + std::sqrt(side.SpreadOfA() / side.count) + kTiny);
  }
  for (const Moments& part : parts) {
    if (part.count == 0) continue;
    const double x = part.a / part.count, y = part.b / part.count, freedom = part.count - 1 + kTiny;
    const double alike = part.SpreadOfB() == 0 ? 0 : 4 * x * y * part.Together() / freedom,
                 apart = (x * x + y * y) * (part.SpreadOfA() + part.SpreadOfB()) / freedom;
    score += part.b / all.b * (alike != 0 ? alike / (apart + kTiny) : apart == 0);
  }
  return std::max(score / 2, 0.0);
}

}  // namespace

void AccumulateSemantic(const Map& classes, const Map& label, MetricState& sums) {
  std::map<std::pair<float, float>, int64_t> pairs;
  for (size_t i = 0; i < label.values.size(); ++i) {
    if (!std::isnan(label.values[i])) ++pairs[{classes.values[i], label.values[i]}];
  }
  for (const auto& [pair, count] : pairs) {
    const auto found = static_cast<size_t>(pair.first), truth = static_cast<size_t>(pair.second);
    const auto pixels = static_cast<double>(count);
    Add(sums, "pixels", pixels);
    Add(sums, "union", pixels, truth);
    Add(sums, found == truth ? "shared" : "union", pixels, found);
  }
}

NamedMetrics SemanticMetrics(const MetricState& sums) {
  double overlaps = 0, present = 0, right = 0;
  for (size_t id = 0; id < CountOf(sums, "union"); ++id) {
    overlaps += Ratio(SumOf(sums, "shared", id), SumOf(sums, "union", id));
    present += SumOf(sums, "union", id) > 0;
    right += SumOf(sums, "shared", id);
  }
  return {{"mIoU", Ratio(overlaps, present)},
          {"pixel_accuracy", Ratio(right, SumOf(sums, "pixels"))}};
}

void AccumulateDepth(const Map& inverse, const Map& label, MetricState& sums) {
  std::vector<double> found, wanted;
  Moments fit;
  for (size_t i = 0; i < label.values.size(); ++i) {
    if (label.values[i] > 0)
      fit.Add(found.emplace_back(inverse.values[i]), wanted.emplace_back(1.0 / label.values[i]));
  }
  if (fit.count < 2) return;
  double scale = fit.Together() / fit.SpreadOfA(), shift = (fit.b - scale * fit.a) / fit.count;
  if (fit.SpreadOfA() * fit.count < 1e-6 || scale <= 1e-6) {
    scale = 1;
    shift = LowerMedian(wanted) - LowerMedian(found);
  }
  double relative = 0, squares = 0, within[3] = {};
  for (size_t i = 0; i < found.size(); ++i) {
    const double depth = 1 / std::max(scale * found[i] + shift, 1e-6), truth = 1 / wanted[i];
    relative += std::abs(depth - truth) / truth;
    squares += (depth - truth) * (depth - truth);
    const double ratio = std::max(depth / truth, truth / depth);
    for (int k = 0; const double bound : {1.25, 1.25 * 1.25, 1.25 * 1.25 * 1.25})
      within[k++] += ratio < bound;
  }
  Add(sums, "images", 1);
  Add(sums, "abs_rel", relative / fit.count);
  Add(sums, "rmse", std::sqrt(squares / fit.count));
  for (int k = 0; const char* key : {"delta1", "delta2", "delta3"})
    Add(sums, key, within[k++] / fit.count);
}

NamedMetrics DepthMetrics(const MetricState& sums) {
  return Means(sums, {"abs_rel", "rmse", "delta1", "delta2", "delta3"});
}

void AccumulateNormals(const Map& normals, const Map& label, MetricState& sums) {
  std::vector<double>& steps = sums["steps"];
  steps.resize(180 * kStepsPerDegree + 1);
  double total = 0, within[3] = {};
  for (size_t i = 0; i < label.values.size(); i += 3) {
    Moments pair;
    for (size_t axis = i; axis < i + 3; ++axis) pair.Add(normals.values[axis], label.values[axis]);
    if (!(pair.bb > 1e-24)) continue;
    const double degrees =
        pair.aa > 1e-24 ? std::acos(std::clamp(pair.ab / std::sqrt(pair.aa * pair.bb), -1.0, 1.0)) *
                              180 / std::numbers::pi
                        : 180;
    total += degrees;
    ++steps[std::lrint(degrees * kStepsPerDegree)];
    for (int k = 0; const double bound : {11.25, 22.5, 30.0}) within[k++] += degrees <= bound;
  }
  Add(sums, "degrees", total);
  for (size_t k = 0; k < 3; ++k) Add(sums, "within", 100 * within[k], k);
}

NamedMetrics NormalMetrics(const MetricState& sums) {
  std::vector<double> below(CountOf(sums, "steps"));
  double count = 0;
  for (size_t step = 0; step < below.size(); ++step)
    below[step] = count += SumOf(sums, "steps", step);
  const auto at = [&](double rank) {
    return static_cast<double>(std::ranges::upper_bound(below, std::floor(rank)) - below.begin()) /
           kStepsPerDegree;
  };
  const auto mean = [&](const char* key, size_t index) {
    return Ratio(SumOf(sums, key, index), count);
  };
  return {{"mean_angular_error", mean("degrees", 0)},
          {"median_angular_error", count > 0 ? (at((count - 1) / 2) + at(count / 2)) / 2 : 0},
          {"within_11_25", mean("within", 0)},
          {"within_22_5", mean("within", 1)},
          {"within_30", mean("within", 2)}};
}

void AccumulateRestored(const Map& restored, const Map& label, MetricState& sums) {
  Moments error;
  for (size_t i = 0; i < label.values.size(); ++i)
    error.Add(restored.values[i] - label.values[i], 0);
  Add(sums, "images", 1);
  Add(sums, "PSNR", -10 * std::log10(std::max(error.aa / error.count, 1e-10)));
  Add(sums, "SSIM", Ssim(restored, label));
}

NamedMetrics RestoreMetrics(const MetricState& sums) { return Means(sums, {"PSNR", "SSIM"}); }

void AccumulateMatte(const Map& matte, const Map& label, MetricState& sums) {
  Moments error;
  for (size_t i = 0; i < label.values.size(); ++i)
    error.Add(std::abs(matte.values[i] - label.values[i]), 0);
  Add(sums, "images", 1);
  Add(sums, "MAE", error.a / error.count);
  Add(sums, "Smeasure", StructureMeasure(matte, label));
}

NamedMetrics MatteMetrics(const MetricState& sums) { return Means(sums, {"MAE", "Smeasure"}); }

}  // namespace libreyolo::eval
