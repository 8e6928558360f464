#include "libreyolo/models/rtdetr/recipe.h"

#include "libreyolo/models/blocks/recipes.h"

namespace libreyolo::models::rtdetr {

Recipe RtDetrRecipe(std::string_view, TaskId) {
  const auto treat = [](const graph::Parameter& parameter, const TrainSettings& settings) {
    const bool slow = parameter.name.starts_with("backbone.");
    const bool exempt = NameHas(parameter, {"norm", slow ? "bn" : "bias"});
    return Treatment{2 * !slow + !exempt, !exempt, slow ? settings.backbone_lr_mult : 1};
  };
  Recipe recipe = DistributionRecipe();
  recipe.defaults = {.epochs = 72,
                     .batch = 4,
                     .eval_interval = 1,
                     .optimizer = "adamw",
                     .lr0 = 1e-4,
                     .weight_decay = 1e-4,
                     .warmup_epochs = 0,
                     .backbone_lr_mult = 0.05,
                     .clip_max_norm = 0.1,
                     .ema_decay = 0.9999,
                     .no_aug_epochs = 0,
                     .hsv_prob = 0.5,
                     .scheduler = "constant"};
  recipe.loss.varifocal = true;
  recipe.loss.distributions = false;
  recipe.treat = treat;
  recipe.crop = Cropping::kNone;
  recipe.sibling_orders.push_back({"short", "branch2a", "branch2b"});
  return recipe;
}

}  // namespace libreyolo::models::rtdetr
