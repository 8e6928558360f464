// How D-FINE, DEIM and RT-DETRv4 are trained.
#ifndef LIBREYOLO_MODELS_DFINE_RECIPE_H_
#define LIBREYOLO_MODELS_DFINE_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::dfine {

Recipe DfineRecipe(std::string_view size, TaskId task);
Recipe DeimRecipe(std::string_view size, TaskId task);
Recipe RtDetrV4Recipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::dfine

#endif  // LIBREYOLO_MODELS_DFINE_RECIPE_H_
