// How RF-DETR is trained.
#ifndef LIBREYOLO_MODELS_RFDETR_RECIPE_H_
#define LIBREYOLO_MODELS_RFDETR_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::rfdetr {

Recipe RfDetrRecipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::rfdetr

#endif  // LIBREYOLO_MODELS_RFDETR_RECIPE_H_
