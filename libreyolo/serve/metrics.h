// What the server has done, in Prometheus's text format.
#ifndef LIBREYOLO_SERVE_METRICS_H_
#define LIBREYOLO_SERVE_METRICS_H_

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <tuple>

#include "libreyolo/serve/served_model.h"

namespace libreyolo::serve {

// Thread-safe. Labels must come from the server's own routes and models, so that they are few.
class Metrics {
 public:
  // `model` is empty for a request that reached none.
  void Count(std::string_view route, std::string_view model, int status, double seconds);
  std::string Text(std::span<const std::unique_ptr<ServedModel>> models) const;

 private:
  static constexpr std::array kBucketSeconds = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                                0.5,   1.0,  2.5,   5.0,  10.0};
  struct Histogram {
    std::array<int64_t, kBucketSeconds.size()> at_most = {};
    int64_t count = 0;
    double sum = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::tuple<std::string_view, std::string_view, int>, int64_t> requests_;
  std::map<std::string_view, Histogram> durations_;  // Of the predictions, by model.
};

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_METRICS_H_
