#include "libreyolo/models/dfine/recipe.h"

#include <array>

#include "libreyolo/models/blocks/recipes.h"

namespace libreyolo::models::dfine {

Recipe DfineRecipe(std::string_view size, TaskId) {
  Recipe recipe = DistributionRecipe();
  recipe.defaults.lr0 = 2e-4;
  recipe.defaults.no_aug_epochs = 4;
  recipe.loss.varifocal = true;
  recipe.sibling_orders.push_back(
      {"lateral", "bn", "fusion_conv", "fusion_norm", "up_conv", "bn1"});
  recipe.crop_share = 0.85;
  recipe.base_size_repeat = std::array{0, 20, 6, 4, 3}[std::string_view("nsmlx").find(size)];
  return recipe;
}

Recipe DeimRecipe(std::string_view size, TaskId) {
  Recipe recipe = DistributionRecipe();
  recipe.defaults.lr0 = 1e-4;
  recipe.defaults.backbone_lr_mult =
      std::array{0.5, 0.5, 0.1, 0.05, 0.01}[std::string_view("nsmlx").find(size)];
  recipe.crop_share = 0.91;
  recipe.base_size_repeat = 3;
  return recipe;
}

// As in Python LibreYOLO, there is no teacher to distil from.
Recipe RtDetrV4Recipe(std::string_view size, TaskId task) {
  Recipe recipe = DeimRecipe(size, task);
  recipe.defaults.epochs = 58;
  recipe.defaults.lr0 = 5e-4;
  recipe.defaults.weight_decay = 1.25e-4;
  return recipe;
}

}  // namespace libreyolo::models::dfine
