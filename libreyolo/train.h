// Trains a model. docs/training.md has the recipes and the files.
//
//   libreyolo::EnableTorch();
//   absl::StatusOr<libreyolo::Training> training = libreyolo::Training::FineTune(model);
//   training->settings.data = "data.yaml";
//   training->settings.epochs = 10;
//   absl::StatusOr<libreyolo::TrainResult> result = training->Run({.folder = "runs/first"});
#ifndef LIBREYOLO_TRAIN_H_
#define LIBREYOLO_TRAIN_H_

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "libreyolo/train/epoch_report.h"
#include "libreyolo/train/settings.h"

namespace libreyolo {

struct TrainOptions {
  std::filesystem::path folder;             // In a distributed run, only rank 0 writes.
  const std::atomic<bool>* stop = nullptr;  // Once set, the run saves itself and ends.
  std::function<void(const EpochReport&)> on_epoch;
};

// What one call of Training::Run achieved, and where its checkpoints are.
struct TrainResult {
  int epochs_completed = 0;  // By this call.
  int best_epoch = 0;        // From 1; 0 if none was validated, and then `best_weights` is empty.
  double best_map50 = 0, best_map50_95 = 0;
  std::filesystem::path best_weights, last_weights;
  bool interrupted = false;
  // The metric that chose the best epoch, such as "mAP50-95(M)" or "mIoU", and its value. The two
  // figures above are those of the task's masks, keypoints or boxes, and 0 if it finds no objects.
  std::string metric;
  double best_score = 0;
};

// A model and the settings to train it with. It keeps what it needs of the model that it starts
// from. Use it from one thread at a time. Each factory fails with Unimplemented if the family has
// no training recipe.
class Training {
 public:
  // Starts from the model's weights and input size, with the family's recipe. A quantized model
  // gets quantization-aware training.
  static absl::StatusOr<Training> FineTune(const Model& model);
  // Starts from random weights, for a family and size such as ("yolo9", "t").
  static absl::StatusOr<Training> FromScratch(std::string_view family, std::string_view size);
  // The same two for a task such as "segment". A model of another task gives the tensors that fit.
  static absl::StatusOr<Training> FineTuneFor(const Model& model, std::string_view task);
  static absl::StatusOr<Training> FromScratchFor(std::string_view family, std::string_view size,
                                                 std::string_view task);
  // Continues with the settings and the progress in a run's last.pt, ours or Python LibreYOLO's.
  static absl::StatusOr<Training> Resume(const Model& last);

  TrainSettings settings;

  const std::string& family() const;
  const std::string& task() const;

  // The settings as they would really be used. Reads no dataset. Fails with InvalidArgument, or
  // with FailedPrecondition if there is no such device.
  absl::StatusOr<TrainSettings> Resolved() const;
  // Reads the labels, and fails as Validate does.
  absl::Status CheckLabels() const;

  // Checks every image, and trains. Also fails with Aborted if the loss is not finite, and with
  // Cancelled if another process ends. The checkpoints on disk stay whole whatever happens.
  absl::StatusOr<TrainResult> Run(const TrainOptions& options) const;

 private:
  struct Start;
  class Job;
  std::shared_ptr<const Start> start_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TRAIN_H_
