#include "libreyolo/models/resnet/recipe.h"

#include "libreyolo/models/blocks/recipes.h"

namespace libreyolo::models::resnet {

Recipe ResNetRecipe(std::string_view, TaskId) { return ClassifierRecipe(1e-3, 1e-4); }

}  // namespace libreyolo::models::resnet
