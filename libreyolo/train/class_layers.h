// Keeping what a model knows of each class when it is fine-tuned on other classes.
#ifndef LIBREYOLO_TRAIN_CLASS_LAYERS_H_
#define LIBREYOLO_TRAIN_CLASS_LAYERS_H_

#include <span>
#include <string>
#include <vector>

#include "libreyolo/base/tensor.h"
#include "libreyolo/graph/graph.h"

namespace libreyolo::train {

class ClassLayers {
 public:
  // `own` are the model's parameters for `new_names`, and `with_one_more` those for one more class.
  // A class keeps the rows of the old class of its name. If the counts are equal, one with a new
  // name keeps those at its own index, unless their class has moved.
  ClassLayers(const graph::Declarations& own, const graph::Declarations& with_one_more,
              std::span<const std::string> old_names, std::span<const std::string> new_names);

  // `old` without the tensors that have a row for each class, unless no row has to move.
  StateDict Others(const StateDict& old) const;
  // Copies the rows that are kept into those tensors of `weights`, which must be new.
  void CopyRows(const StateDict& old, const StateDict& weights) const;

 private:
  std::vector<graph::Parameter> layers_;
  std::vector<int> old_ids_;  // By new class; -1 for one that starts afresh.
  int old_count_;
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_CLASS_LAYERS_H_
