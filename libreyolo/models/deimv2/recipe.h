// How DEIMv2 is trained.
#ifndef LIBREYOLO_MODELS_DEIMV2_RECIPE_H_
#define LIBREYOLO_MODELS_DEIMV2_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::deimv2 {

Recipe DeimV2Recipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::deimv2

#endif  // LIBREYOLO_MODELS_DEIMV2_RECIPE_H_
