// The model that is being trained: its graphs, its first weights, and its form as a checkpoint.
#ifndef LIBREYOLO_TRAIN_TRAINABLE_MODEL_H_
#define LIBREYOLO_TRAIN_TRAINABLE_MODEL_H_

#include <map>

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/graph/passes/quantize.h"
#include "libreyolo/models/family.h"
#include "libreyolo/train/trainer.h"

namespace libreyolo::train {

class TrainableModel {
 public:
  // Takes from `source`, which may have no tensors, those that fit the new `names`. If it is
  // quantized, it is in the prepared state, and `quantized` is of its modules. `keypoints` is their
  // number in each object, or 0 for the source's.
  static absl::StatusOr<TrainableModel> Make(Checkpoint source, graph::QuantizedModules quantized,
                                             std::vector<std::string> names, const Recipe& recipe,
                                             const TrainSettings& settings, int keypoints = 0);

  const Preprocessing& preprocessing() const { return definition_.preprocessing; }
  const models::Definition& definition() const { return definition_; }
  // Whether any BatchNorm follows the batches.
  bool learns_statistics() const { return learns_statistics_; }
  // For poses: how far each keypoint may be off, as for Similarity.
  std::vector<double> Sigmas() const;
  const Groups& groups() const { return groups_; }
  const graph::Declarations& declarations() const { return declarations_; }
  const StateDict& first_weights() const { return first_weights_; }

  graph::Graph Build(const StepInput& step_input) const;

  // The declared tensors of `stored`, as a Trainer takes them.
  StateDict ForTrainer(const StateDict& stored) const;
  // Each BatchNorm's count of batches goes on from its source's, at this step of the Trainer.
  void CountStepsFrom(int64_t step) { first_step_ = step; }
  // A Trainer's tensors under all their names, with the others that readers expect.
  StateDict Complete(const StateDict& learned, int64_t steps) const;
  // With no trainer's keys. `tensors` are complete.
  Checkpoint CheckpointOf(const StateDict& tensors, bool with_auxiliary_head) const;

 private:
  Checkpoint checkpoint_;  // Its tensors are those that training does not touch.
  const models::Family* family_ = nullptr;
  models::Config config_;
  graph::QuantizedModules quantized_;
  models::Definition definition_;
  bool learns_statistics_ = false;
  graph::Declarations declarations_;
  Groups groups_;
  StateDict first_weights_;
  std::map<std::string, int64_t> first_counts_;
  int64_t first_step_ = 0;
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_TRAINABLE_MODEL_H_
