// How YOLO9 and its variants are trained.
#ifndef LIBREYOLO_MODELS_YOLO9_RECIPE_H_
#define LIBREYOLO_MODELS_YOLO9_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::yolo9 {

Recipe Yolo9Recipe(std::string_view size, TaskId task);
Recipe EndToEndRecipe(std::string_view size, TaskId task);
Recipe P2Recipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::yolo9

#endif  // LIBREYOLO_MODELS_YOLO9_RECIPE_H_
