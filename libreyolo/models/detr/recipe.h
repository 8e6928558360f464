// How DETR is trained.
#ifndef LIBREYOLO_MODELS_DETR_RECIPE_H_
#define LIBREYOLO_MODELS_DETR_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::detr {

Recipe DetrRecipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::detr

#endif  // LIBREYOLO_MODELS_DETR_RECIPE_H_
