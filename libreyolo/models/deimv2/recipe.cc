#include "libreyolo/models/deimv2/recipe.h"

#include <algorithm>

#include "libreyolo/models/blocks/recipes.h"

namespace libreyolo::models::deimv2 {

Recipe DeimV2Recipe(std::string_view size, TaskId) {
  static constexpr struct Row {
    std::string_view name;
    int epochs, flat_epochs, no_aug_epochs, overlap_matching_epoch;
    double lr0, backbone_lr_mult;
    int base_size_repeat = 0;
    float least_side = 1;
  } kRows[] = {{"atto", 500, 250, 32, 450, 2e-3, 0.5, 0, 12},
               {"femto", 500, 250, 32, 450, 1.6e-3, 0.5, 0, 10},
               {"pico", 500, 250, 32, 450, 1.6e-3, 0.5, 0, 8},
               {"n", 160, 78, 12, 136, 8e-4, 0.5},
               {"s", 132, 64, 12, 100, 5e-4, 0.05, 20},
               {"m", 102, 49, 12, 80, 5e-4, 0.05, 6},
               {"l", 68, 34, 8, 50, 5e-4, 0.025, 3},
               {"x", 58, 29, 8, 45, 5e-4, 0.02, 3}};
  const Row& row = *std::ranges::find(kRows, size, &Row::name);
  const bool tiny = row.epochs == 500;
  Recipe recipe = DistributionRecipe(tiny || size == "n" ? "backbone." : "backbone.dinov3.");
  TrainSettings& s = recipe.defaults;
  s.epochs = row.epochs;
  s.batch = tiny ? 128 : 32;
  s.lr0 = row.lr0;
  s.weight_decay = size == "l" || size == "x" ? 1.25e-4 : 1e-4;
  s.warmup_lr_start = 0;
  s.min_lr_ratio = size == "n" ? 1 : 0.5;
  s.backbone_lr_mult = row.backbone_lr_mult;
  s.no_aug_epochs = row.no_aug_epochs;
  recipe.loss.distributions = !tiny;
  recipe.loss.overlap_matching_epoch = row.overlap_matching_epoch;
  recipe.flat_epochs = row.flat_epochs;
  recipe.crop_share = 1 - static_cast<double>(row.no_aug_epochs) / row.epochs;
  recipe.least_side = row.least_side;
  recipe.base_size_repeat = row.base_size_repeat;
  recipe.sibling_orders.back() = {"input_proj",     "decoder",        "denoising_class_embed",
                                  "enc_score_head", "enc_bbox_head",  "query_pos_head",
                                  "pre_bbox_head",  "dec_score_head", "dec_bbox_head"};
  recipe.sibling_orders.push_back(
      {"input_proj", "down_sample1", "down_sample2", "bi_fusion", "fpn_block", "pan_block"});
  recipe.sibling_orders.push_back({"dinov3", "sta", "convs", "norms"});
  return recipe;
}

}  // namespace libreyolo::models::deimv2
