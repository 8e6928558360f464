#include "libreyolo/models/yolo9/recipe.h"

#include "absl/strings/str_cat.h"

namespace libreyolo::models::yolo9 {
namespace {

Recipe RecipeWith(std::initializer_list<std::string_view> neck_blocks) {
  Recipe recipe = {.defaults = {.warmup_epochs = 3,
                                .warmup_lr_start = 1e-4,
                                .min_lr_ratio = 0.01,
                                .ema_decay = 0.9999,
                                .mosaic_prob = 1,
                                .hsv_prob = 1,
                                .scheduler = "linear"},
                   .loss = {Loss::Kind::kTaskAligned},
                   .warmup_momentum = 0.8,
                   .least_side = 2,
                   .sibling_orders = {{"cv1", "cv2", "cv3", "m"}}};
  for (const char* name :
       {"conv0", "conv1", "elan1", "down2", "elan2", "down3", "elan3", "down4", "elan4", "spp"})
    recipe.blocks.push_back(absl::StrCat("backbone.", name));
  for (const std::string_view name : neck_blocks)
    recipe.blocks.push_back(absl::StrCat("neck.", name));
  recipe.blocks.emplace_back("head");
  return recipe;
}

Recipe ThreeLevelRecipe() {
  return RecipeWith({"elan_up1", "elan_up2", "down1", "elan_down1", "down2", "elan_down2"});
}

}  // namespace

Recipe Yolo9Recipe(std::string_view, TaskId) {
  Recipe recipe = ThreeLevelRecipe();
  recipe.defaults.aux_weight = 0.25;
  recipe.blocks.insert(recipe.blocks.end(), {"aux", "aux_head"});
  return recipe;
}

Recipe EndToEndRecipe(std::string_view, TaskId) {
  Recipe recipe = ThreeLevelRecipe();
  recipe.loss.one_to_one = true;
  return recipe;
}

Recipe P2Recipe(std::string_view, TaskId) {
  Recipe recipe = RecipeWith({"elan_up1", "elan_up2", "elan_up3", "down0", "elan_down0", "down1",
                              "elan_down1", "down2", "elan_down2"});
  recipe.loss.levels = 4;
  recipe.sibling_orders.push_back({"elan_up1", "elan_up2", "down1", "elan_down1", "down2",
                                   "elan_down2", "elan_up3", "down0", "elan_down0"});
  return recipe;
}

}  // namespace libreyolo::models::yolo9
