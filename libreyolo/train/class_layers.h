// Keeping what a model knows of each class when it is fine-tuned on other classes.
#ifndef LIBREYOLO_TRAIN_CLASS_LAYERS_H_
#define LIBREYOLO_TRAIN_CLASS_LAYERS_H_

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "libreyolo/base/tensor.h"
#include "libreyolo/graph/parameters.h"

namespace libreyolo::train {

class ClassLayers {
 public:
  struct Classes {
    std::span<const std::string> names;
    std::vector<int> rows;  // As Recipe::class_rows gives them.
  };

  // `own` are the model's parameters for the `next` classes, and `with_one_more` those for one
  // more. A class keeps the rows of the old class of its name. If the counts are equal, one with a
  // new name keeps those at its own index, unless their class has moved.
  ClassLayers(const graph::Declarations& own, const graph::Declarations& with_one_more,
              const Classes& old, const Classes& next);

  // `old` without the tensors that have a row for each class, unless no row has to move.
  StateDict Others(const StateDict& old) const;
  // Copies the rows that are kept into those tensors of `weights`, which must be new.
  void CopyRows(const StateDict& old, const StateDict& weights) const;

 private:
  std::vector<graph::Parameter> layers_;
  std::vector<std::pair<int, int>> moves_;  // From an old row to a new one.
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_CLASS_LAYERS_H_
