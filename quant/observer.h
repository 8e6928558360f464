// Finding the range that a module's input is rounded to.
#ifndef QUANT_OBSERVER_H_
#define QUANT_OBSERVER_H_

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "quant/recipes.h"

namespace libreyolo::quant {

enum class Algorithm { kMinMax, kPercentile, kMse, kEntropy };
inline constexpr std::string_view kAlgorithmNames[] = {"minmax", "percentile", "mse", "entropy"};

class Observer {
 public:
  // `code` is kInt8 or kE4M3.
  Observer(Algorithm algorithm, Code code) : algorithm_(algorithm), code_(code) {}

  // False, and nothing is learned, unless all are finite.
  bool Observe(std::span<const float> values);

  // Nothing if it has seen nothing.
  std::optional<Range> Result() const;

 private:
  void AddQuantiles(std::span<const float> values);
  void AddToHistogram(std::span<const float> values, double amax);
  int Levels() const;
  double SquaredError(int edge) const;
  double Divergence(int edge) const;

  Algorithm algorithm_;
  Code code_;
  int calls_ = 0;
  Range extremes_;
  double low_sum_ = 0, high_sum_ = 0;
  std::vector<double> histogram_;  // Counts magnitudes from 0 to `reach_`.
  double reach_ = 0;
};

}  // namespace libreyolo::quant

#endif  // QUANT_OBSERVER_H_
