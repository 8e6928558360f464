// What a Training starts from. Private to //libreyolo.
#ifndef LIBREYOLO_TRAIN_START_H_
#define LIBREYOLO_TRAIN_START_H_

#include <optional>

#include "libreyolo/data/dataset.h"
#include "libreyolo/train.h"
#include "libreyolo/train/saved_run.h"
#include "libreyolo/train/training_set.h"

namespace libreyolo {

struct Training::Start {
  // `val` has no samples if nothing is validated.
  struct Datasets {
    train::TrainingSet train, val;
  };
  absl::StatusOr<Datasets> ReadDatasets(const TrainSettings& settings) const;

  TaskId task() const { return TaskIdOf(checkpoint.task); }

  Checkpoint checkpoint;  // With the weights to go on from, which are not the averaged ones.
  graph::QuantizedModules quantized;
  train::Recipe recipe;
  std::optional<train::Progress> resumed;
  StateDict average;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TRAIN_START_H_
