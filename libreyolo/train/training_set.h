// One split of a dataset, for any task that can be trained.
#ifndef LIBREYOLO_TRAIN_TRAINING_SET_H_
#define LIBREYOLO_TRAIN_TRAINING_SET_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/data/dataset.h"
#include "libreyolo/train/augment/sample.h"
#include "libreyolo/train/settings.h"

namespace libreyolo::train {

class TrainingSet {
 public:
  // `names` are the classes, if they are settled already. Fails as LoadDataset does.
  static absl::StatusOr<TrainingSet> Load(const std::string& data, const std::string& split,
                                          const std::vector<std::string>& names, TaskId task);
  static bool Exists(const std::string& data, const std::string& split, TaskId task);

  // Applies `classes` and `single_cls`.
  absl::Status Select(const TrainSettings& settings);

  // A classifier's images each have one label, which covers them. Those with maps have none.
  const Dataset& dataset() const { return dataset_; }
  int64_t size() const { return std::ssize(dataset_.samples); }
  // Returns the number of keypoints that each object has.
  int keypoints() const { return keypoints_; }
  // As for Augmentation. Keypoints have none unless the dataset states it or they are COCO's.
  std::optional<std::span<const int>> flip_order() const;
  // For each class, what makes it count as much as the others.
  std::vector<float> ClassWeights() const;

  absl::StatusOr<TrainSample> Read(int64_t index) const;
  // Gives the errors of Read, more cheaply.
  absl::Status Check(int64_t index) const;

 private:
  absl::Status ListImages(const std::string& data, const std::string& split,
                          const std::vector<std::string>& names);
  absl::Status CountKeypoints(const std::string& data);

  TaskId task_ = TaskId::kDetect;
  Dataset dataset_;
  SplitImages listed_;  // For the tasks that find no boxes.
  int keypoints_ = 0;
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_TRAINING_SET_H_
