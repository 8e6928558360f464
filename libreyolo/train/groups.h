// Which parameters are trained, and how, in the order in which Python's optimiser numbers them.
#ifndef LIBREYOLO_TRAIN_GROUPS_H_
#define LIBREYOLO_TRAIN_GROUPS_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/graph/graph.h"
#include "libreyolo/train/recipe.h"

namespace libreyolo::train {

struct Group {
  std::vector<std::string> names;
  double weight_decay = 0, lr_factor = 1;
};

struct Groups {
  std::vector<Group> trained;    // None is empty.
  std::set<std::string> frozen;  // By the user.
};

// Fails if an item of `freeze` selects nothing, or if nothing is left to train.
absl::StatusOr<Groups> GroupParameters(const graph::Declarations& declarations,
                                       const Recipe& recipe, const TrainSettings& settings);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_GROUPS_H_
