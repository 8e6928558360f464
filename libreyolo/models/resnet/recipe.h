// How ResNet is trained.
#ifndef LIBREYOLO_MODELS_RESNET_RECIPE_H_
#define LIBREYOLO_MODELS_RESNET_RECIPE_H_

#include <string_view>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models::resnet {

Recipe ResNetRecipe(std::string_view size, TaskId task);

}  // namespace libreyolo::models::resnet

#endif  // LIBREYOLO_MODELS_RESNET_RECIPE_H_
