#include "quant/observer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "quant/arithmetic.h"

namespace libreyolo::quant {
namespace {

constexpr int kBins = 2048, kCoarseStep = 16;
constexpr size_t kMostSorted = 1'000'000;
constexpr double kTiny = 1e-12;

double Quantile(std::vector<float>& values, double share) {
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<ptrdiff_t>(place);
  std::nth_element(values.begin(), below, values.end());
  return std::lerp(
      double{*below},
      double{below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end())},
      place - std::floor(place));
}

// The first of first, first + step, ... last with the least cost.
template <class Cost>
int Cheapest(int first, int last, int step, Cost cost) {
  std::pair<double, int> best = {INFINITY, last};
  for (int edge = first; edge <= last; edge += step) {
    if (const double value = cost(edge); value < best.first) best = {value, edge};
  }
  return best.second;
}

}  // namespace

bool Observer::Observe(std::span<const float> values) {
  if (values.empty()) return true;
  Range seen = {values[0], values[0]};
  bool finite = true;
  for (const float value : values) {
    seen = {std::min(seen.low, value), std::max(seen.high, value)};
    finite &= std::isfinite(value);
  }
  if (!finite) return false;
  extremes_ = calls_++ == 0
                  ? seen
                  : Range{std::min(seen.low, extremes_.low), std::max(seen.high, extremes_.high)};
  if (algorithm_ == Algorithm::kPercentile) AddQuantiles(values);
  if (algorithm_ == Algorithm::kMse || algorithm_ == Algorithm::kEntropy)
    AddToHistogram(values, std::max(-seen.low, seen.high));
  return true;
}

void Observer::AddQuantiles(std::span<const float> values) {
  std::vector<float> some;
  for (size_t i = 0, step = (values.size() + kMostSorted - 1) / kMostSorted; i < values.size();
       i += step)
    some.push_back(values[i]);
  low_sum_ += Quantile(some, 0.001);
  high_sum_ += Quantile(some, 0.999);
}

void Observer::AddToHistogram(std::span<const float> values, double amax) {
  histogram_.resize(kBins + 1);  // The last holds what equals the reach, which a doubling moves on.
  if (reach_ == 0) reach_ = amax;
  for (; reach_ < amax; reach_ *= 2) {
    std::vector<double> merged(kBins + 1);
    for (int i = 0; i <= kBins; ++i) merged[i / 2] += histogram_[i];
    histogram_ = std::move(merged);
  }
  for (const float value : values)
    ++histogram_[value == 0 ? 0 : static_cast<size_t>(std::abs(value) / reach_ * kBins)];
}

int Observer::Levels() const {
  return code_ == Code::kInt8 && (extremes_.low >= 0 || extremes_.high <= 0) ? 256 : 128;
}

double Observer::SquaredError(int edge) const {
  const double width = reach_ / kBins,
               largest = code_ == Code::kInt8 ? Levels() - 1.0 : kLargestE4M3,
               scale = std::max(edge * width / largest, kTiny);
  double error = 0;
  for (int i = 0; i <= kBins; ++i) {
    const double centre = (std::min(i, kBins - 1) + 0.5) * width,
                 level = std::min(centre / scale, largest);
    const double rounded =
        (code_ == Code::kInt8 ? std::rint(level) : RoundToE4M3(static_cast<float>(level))) * scale;
    error += histogram_[i] * (centre - rounded) * (centre - rounded);
  }
  return error;
}

double Observer::Divergence(int edge) const {
  std::vector<double> kept(histogram_.begin(), histogram_.begin() + edge);
  if (edge == kBins) kept.back() += histogram_[kBins];
  const double inside = std::reduce(kept.begin(), kept.end()),
               total = std::reduce(histogram_.begin(), histogram_.end());
  if (inside == 0) return INFINITY;
  const double scale = std::max(edge * reach_ / kBins / kLargestE4M3, kTiny);
  const auto code = [&](int bin) -> double {
    return code_ == Code::kInt8
               ? std::floor(1.0 * bin * Levels() / edge)
               : RoundToE4M3(static_cast<float>((bin + 0.5) * reach_ / kBins / scale));
  };
  double divergence = 0;
  for (int begin = 0, end = 0; begin < edge; begin = end) {
    double pooled = 0, filled = 0;
    for (; end < edge && code(end) == code(begin); ++end) {
      pooled += kept[end];
      filled += kept[end] > 0;
    }
    for (int bin = begin; bin < end; ++bin) {
      const double p = (kept[bin] + (bin == edge - 1 ? total - inside : 0)) / total,
                   q = kept[bin] > 0 ? pooled / filled / inside : 0;
      if (p > 0) divergence += p * std::log(p / std::max(q, kTiny));
    }
  }
  return divergence;
}

std::optional<Range> Observer::Result() const {
  if (calls_ == 0) return std::nullopt;
  if (algorithm_ == Algorithm::kPercentile)
    return Range{static_cast<float>(low_sum_ / calls_), static_cast<float>(high_sum_ / calls_)};
  if (reach_ == 0) return extremes_;
  int edge = 0;
  if (algorithm_ == Algorithm::kMse) {
    const auto error = [&](int i) { return SquaredError(i); };
    edge = Cheapest(kCoarseStep, kBins, kCoarseStep, error);
    edge = Cheapest(edge - kCoarseStep + 1, std::min(edge + kCoarseStep - 1, kBins), 1, error);
  } else {
    edge = Cheapest(Levels(), kBins, kCoarseStep, [&](int i) { return Divergence(i); });
  }
  const auto limit = static_cast<float>(edge * reach_ / kBins);
  const Range cut = {std::max(extremes_.low, -limit), std::min(extremes_.high, limit)};
  return cut.low > cut.high ? extremes_ : cut;
}

}  // namespace libreyolo::quant
