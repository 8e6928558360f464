// How ViT is trained.
#ifndef LIBREYOLO_MODELS_VIT_RECIPE_H_
#define LIBREYOLO_MODELS_VIT_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::vit {

Recipe VitRecipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::vit

#endif  // LIBREYOLO_MODELS_VIT_RECIPE_H_
