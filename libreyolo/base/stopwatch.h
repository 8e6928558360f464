#ifndef LIBREYOLO_BASE_STOPWATCH_H_
#define LIBREYOLO_BASE_STOPWATCH_H_

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

namespace libreyolo {

class Stopwatch {
 public:
  // Returns the milliseconds since the last call, or since construction.
  double LapMs() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::duration<double, std::milli>(now - std::exchange(start_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Requires at least one sample.
inline double Median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_STOPWATCH_H_
