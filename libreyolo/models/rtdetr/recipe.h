// How both versions of RT-DETR are trained.
#ifndef LIBREYOLO_MODELS_RTDETR_RECIPE_H_
#define LIBREYOLO_MODELS_RTDETR_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::rtdetr {

Recipe RtDetrRecipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::rtdetr

#endif  // LIBREYOLO_MODELS_RTDETR_RECIPE_H_
