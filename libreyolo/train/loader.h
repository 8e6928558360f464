// Batches of augmented images, made on other threads. Each depends only on the seed and its place.
#ifndef LIBREYOLO_TRAIN_LOADER_H_
#define LIBREYOLO_TRAIN_LOADER_H_

#include <atomic>
#include <future>

#include "absl/status/statusor.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/image/preprocess.h"
#include "libreyolo/train/augment/augment.h"
#include "libreyolo/train/training_set.h"
#include "libreyolo/train/world.h"

namespace libreyolo::train {

class Loader {
 public:
  // The references must outlive it. The world's size divides the batch, which the set fills.
  // The sizes of batches differ by multiples of `stride`.
  Loader(const TrainingSet& set, const Recipe& recipe, const TrainSettings& settings,
         Preprocessing preprocessing, World world, int stride = 32);

  // Images that do not fill a last batch wait for another epoch.
  int64_t epoch_steps() const { return set_.size() / settings_.batch; }

  // Reads this process's share of the images, and names those that cannot be used.
  absl::Status Inspect(const std::atomic<bool>& stop);

  // This process's share of a step, counted over the whole run. Starts on the step after.
  absl::StatusOr<Batch> Take(int64_t step);
  // The same for the batch `index` of an epoch, but with the images as a prediction sees them.
  absl::StatusOr<Batch> TakePlain(int epoch, int64_t index);

 private:
  absl::StatusOr<TrainSample> Read(int64_t index) const;
  ImageSize SizeAt(const Augmentation& how, int64_t step) const;
  absl::StatusOr<Batch> Make(int64_t step, bool plain);

  const TrainingSet& set_;
  const Recipe& recipe_;
  const TrainSettings& settings_;
  const Preprocessing preprocessing_;
  const World world_;
  const int stride_;
  ThreadPool pool_;
  std::vector<TrainSample> cache_;
  std::vector<int> order_;
  int ordered_epoch_ = -1;
  int64_t next_step_ = -1;
  std::future<absl::StatusOr<Batch>> next_;  // Last, as its thread uses the rest.
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_LOADER_H_
