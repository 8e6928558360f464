#include "libreyolo/models/vit/recipe.h"

#include "libreyolo/models/blocks/recipes.h"

namespace libreyolo::models::vit {

// Python LibreYOLO does not train it. These are usual rates for fine-tuning it.
Recipe VitRecipe(std::string_view, TaskId) {
  Recipe recipe = ClassifierRecipe(5e-5, 0.05);
  recipe.defaults.epochs = 20;
  recipe.defaults.batch = 16;
  recipe.defaults.clip_max_norm = 1;
  return recipe;
}

}  // namespace libreyolo::models::vit
