// How YOLOX is trained.
#ifndef LIBREYOLO_MODELS_YOLOX_RECIPE_H_
#define LIBREYOLO_MODELS_YOLOX_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::yolox {

Recipe YoloxRecipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::yolox

#endif  // LIBREYOLO_MODELS_YOLOX_RECIPE_H_
