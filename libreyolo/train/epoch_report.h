// What one epoch of training came to.
#ifndef LIBREYOLO_TRAIN_EPOCH_REPORT_H_
#define LIBREYOLO_TRAIN_EPOCH_REPORT_H_

#include <optional>
#include <string>
#include <vector>

#include "libreyolo/eval/metrics.h"

namespace libreyolo {

struct EpochReport {
  int epoch = 0, epochs = 0;  // From 1.
  double seconds = 0, lr = 0;
  double loss = 0;                                    // The mean of the steps.
  std::vector<std::pair<std::string, double>> terms;  // They add up to it.
  std::optional<DetectionMetrics> metrics;            // If it was validated.
  bool is_best = false;

  // One line for people.
  std::string Text() const;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TRAIN_EPOCH_REPORT_H_
