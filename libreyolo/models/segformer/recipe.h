// How SegFormer is trained.
#ifndef LIBREYOLO_MODELS_SEGFORMER_RECIPE_H_
#define LIBREYOLO_MODELS_SEGFORMER_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::segformer {

Recipe SegFormerRecipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::segformer

#endif  // LIBREYOLO_MODELS_SEGFORMER_RECIPE_H_
