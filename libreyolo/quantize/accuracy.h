// A model's accuracy on a dataset, as one figure for any task.
#ifndef LIBREYOLO_QUANTIZE_ACCURACY_H_
#define LIBREYOLO_QUANTIZE_ACCURACY_H_

#include <filesystem>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "libreyolo/quantize/sensitivity.h"

namespace libreyolo::quantize {

struct Accuracy {
  double headline = 0;            // Negative if nothing is labelled.
  std::optional<double> box_map;  // mAP50-95, if the task finds boxes.

  // The larger loss of the two figures.
  double DropTo(const Accuracy& after) const;
};

// Scores models on the val split. A task that has no labels is scored by its similarity to the
// float model there.
class AccuracyMeter {
 public:
  static absl::StatusOr<AccuracyMeter> Make(const Model& float_model,
                                            const std::filesystem::path& data);

  std::string_view metric() const { return metric_; }
  absl::StatusOr<Accuracy> Measure(const Model& model) const;

 private:
  std::filesystem::path data_;
  std::string_view metric_;
  ProbeSet unlabelled_;
};

}  // namespace libreyolo::quantize

#endif  // LIBREYOLO_QUANTIZE_ACCURACY_H_
