// The random changes that turn a labelled image into a training example.
#ifndef LIBREYOLO_TRAIN_AUGMENT_AUGMENT_H_
#define LIBREYOLO_TRAIN_AUGMENT_AUGMENT_H_

#include <optional>
#include <span>
#include "absl/functional/function_ref.h"
#include "libreyolo/train/augment/sample.h"
#include "libreyolo/train/random.h"
#include "libreyolo/train/recipe.h"

namespace libreyolo::train {

struct Augmentation {
  const Recipe& recipe;
  const TrainSettings& settings;
  int epoch;
  // As for Mirror. Without one, nothing is flipped.
  std::optional<std::span<const int>> flip_order = std::span<const int>();

  // The last epochs have only flips and HSV.
  bool late() const { return epoch >= settings.epochs - settings.no_aug_epochs; }
  bool crops() const {
    return recipe.crop != Cropping::kNone && !late() &&
           epoch < static_cast<int>(settings.epochs * recipe.crop_share);
  }

  // `another` gives a random picture of the dataset. Like `picture`, it is about `imgsz` large.
  TrainSample Apply(TrainSample picture, absl::FunctionRef<TrainSample()> another,
                    Random& random) const;
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_AUGMENT_AUGMENT_H_
