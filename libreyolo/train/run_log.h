// The files beside a run's weights. Their names and keys are Python LibreYOLO's.
#ifndef LIBREYOLO_TRAIN_RUN_LOG_H_
#define LIBREYOLO_TRAIN_RUN_LOG_H_

#include <filesystem>

#include "absl/status/status.h"
#include "libreyolo/train/epoch_report.h"
#include "libreyolo/train/saved_run.h"
#include "nlohmann/json.hpp"

namespace libreyolo::train {

class RunLog {
 public:
  // Keeps what the folder says of the first `epochs`.
  RunLog(std::filesystem::path folder, int epochs);

  // train_config.yaml
  absl::Status Begin(const TrainSettings& settings, TaskId task) const;
  // metrics.jsonl, results.csv, results.png and train.log
  absl::Status Add(const EpochReport& report);
  // status.json, and once the state is "complete", summary.json
  absl::Status SetState(std::string_view state, const Progress& progress, int epochs) const;

 private:
  std::filesystem::path folder_;
  std::vector<nlohmann::ordered_json> rows_;
  std::string log_;
};

nlohmann::ordered_json JsonOf(const TrainSettings& settings, TaskId task);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_RUN_LOG_H_
