// Scoring the tasks that find no boxes. Each image adds to sums, which then give the figures.
#ifndef LIBREYOLO_EVAL_METRIC_STATE_H_
#define LIBREYOLO_EVAL_METRIC_STATE_H_

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/base/results.h"
#include "libreyolo/eval/metrics.h"

namespace libreyolo::eval {

using MetricState = std::map<std::string, std::vector<double>, std::less<>>;

inline void Add(MetricState& sums, const char* key, double value, size_t index = 0) {
  std::vector<double>& list = sums[key];
  list.resize(std::max(list.size(), index + 1));
  list[index] += value;
}

inline double SumOf(const MetricState& sums, std::string_view key, size_t index = 0) {
  const auto found = sums.find(key);
  return found == sums.end() || index >= found->second.size() ? 0 : found->second[index];
}

inline size_t CountOf(const MetricState& sums, const char* key) {
  return sums.contains(key) ? sums.at(key).size() : 0;
}

inline double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

// Divides each of these sums by the sum "images".
inline NamedMetrics Means(const MetricState& sums, std::initializer_list<const char*> keys) {
  NamedMetrics means;
  for (const char* key : keys)
    means.emplace_back(key, Ratio(SumOf(sums, key), SumOf(sums, "images")));
  return means;
}

}  // namespace libreyolo::eval

#endif  // LIBREYOLO_EVAL_METRIC_STATE_H_
