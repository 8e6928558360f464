// Finding how a family is trained.
#ifndef LIBREYOLO_TRAIN_RECIPE_H_
#define LIBREYOLO_TRAIN_RECIPE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/models/recipe.h"

namespace libreyolo::train {

using models::Cropping;
using models::Loss;
using models::Recipe;

// Fails with Unimplemented, listing what can be trained.
absl::StatusOr<Recipe> FindRecipe(std::string_view family, std::string_view size,
                                  TaskId task = TaskId::kDetect);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_RECIPE_H_
