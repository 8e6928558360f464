// Scores a model on a labelled dataset. docs/validation.md has the formats and the metrics.
#ifndef LIBREYOLO_VALIDATE_H_
#define LIBREYOLO_VALIDATE_H_

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/eval/metrics.h"
#include "libreyolo/model.h"

namespace libreyolo {

struct ValidateOptions {
  std::string split = "val";
  // Its `classes` also choose the labels that count.
  PredictOptions predict = {.conf = 0.001, .iou = 0.6};
  int eval_max_det = 100;   // The most detections that are scored, for each image and class.
  bool single_cls = false;  // Scores every object as one class.
  std::filesystem::path predictions_file;   // If given, receives the detections as COCO results.
  std::filesystem::path plots_folder;       // If given, receives pictures.
  const std::atomic<bool>* stop = nullptr;  // Once set, only the images done so far are scored.
};

// The scores of one run of Validate.
struct Validation {
  DetectionMetrics metrics;                // Box metrics, if the task has boxes.
  int64_t images = 0;                      // The number of images that were scored.
  Speed speed;                             // The mean time per image, on one thread.
  std::vector<absl::Status> skipped;       // An error for each image that could not be read.
  std::optional<DetectionMetrics> shapes;  // Metrics of masks, keypoints or rotated boxes.
  NamedMetrics named;                      // The metrics of tasks other than detect.
};

// Predicts on every image of a split and scores the results against its labels. `data` is a dataset
// YAML or a COCO JSON file. Thread-safe; `options.stop` must outlive the call. Fails with NotFound
// (no such file), FailedPrecondition (no images), Unavailable (its download) or InvalidArgument.
absl::StatusOr<Validation> Validate(const Model& model, const std::filesystem::path& data,
                                    const ValidateOptions& options = {});

}  // namespace libreyolo

#endif  // LIBREYOLO_VALIDATE_H_
