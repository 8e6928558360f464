// How YOLO-NAS is trained.
#ifndef LIBREYOLO_MODELS_YOLONAS_RECIPE_H_
#define LIBREYOLO_MODELS_YOLONAS_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::yolonas {

Recipe YoloNasRecipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::yolonas

#endif  // LIBREYOLO_MODELS_YOLONAS_RECIPE_H_
