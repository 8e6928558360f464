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
  std::optional<DetectionMetrics> metrics;  // If it was validated, and its task has boxes.
  bool is_best = false;
  NamedMetrics named;           // The metrics of tasks other than detect, if it was validated.
  std::string metric;           // The name of the one that decides which epoch is best.
  std::optional<double> score;  // Its value, if the epoch was validated.

  // One line for people.
  std::string Text() const;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TRAIN_EPOCH_REPORT_H_
