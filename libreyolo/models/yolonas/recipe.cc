#include "libreyolo/models/yolonas/recipe.h"

#include <string>
#include "libreyolo/models/blocks/recipes.h"

namespace libreyolo::models::yolonas {

namespace {

// Python knows the family by the filters that it folds each block's branches into. It fills them
// itself when it does so.
StateDict FoldedFilters(const Config&, const graph::Declarations& declarations) {
  constexpr std::string_view kBranch = "branch_3x3.conv.weight";
  StateDict filters;
  for (const graph::Parameter& parameter : declarations.parameters) {
    if (!parameter.name.ends_with(kBranch)) continue;
    const std::string folded =
        parameter.name.substr(0, parameter.name.size() - kBranch.size()) + "rbr_reparam.";
    filters.Set(folded + "weight", Tensor::Zeros(DType::kFloat32, parameter.shape));
    filters.Set(folded + "bias", Tensor::Zeros(DType::kFloat32, {parameter.shape[0]}));
  }
  return filters;
}

}  // namespace

Recipe YoloNasRecipe(std::string_view, TaskId task) {
  Recipe recipe = {.defaults = {.optimizer = "adamw",
                                .lr0 = 5e-4,
                                .momentum = 0.9,
                                .weight_decay = 1e-5,
                                .warmup_epochs = 1,
                                .warmup_lr_start = 1e-6,
                                .min_lr_ratio = 0.1,
                                .ema_decay = 0.9997,
                                .no_aug_epochs = 0,
                                .hsv_prob = 0.5,
                                .scheduler = "cos"},
                   .loss = {Loss::Kind::kAlignedFocal},
                   .crop = Cropping::kZoom,
                   .tables = FoldedFilters};
  TrainSettings& settings = recipe.defaults;
  if (task == TaskId::kDetect) {
    settings.mixup_prob = 0.5;
  } else if (task == TaskId::kObb) {
    settings.epochs = 100;
    settings.eval_interval = 1;
    settings.lr0 = 5e-5;
    settings.weight_decay = 3.5e-6;
    settings.amp = false;
    recipe.loss.rotated = true;
    recipe.crop_prob = 0.5;
  } else {
    settings.epochs = 1000;
    settings.eval_interval = 1;
    settings.lr0 = 2e-3;
    settings.weight_decay = 1e-6;
    settings.warmup_epochs = 10;
    settings.min_lr_ratio = 0.05;
    settings.ema_decay = 0.997;
    settings.mosaic_scale = {0.75, 1.5};
    recipe.crop_prob = 0.75;
    // After the classes come the keypoints' scores.
    recipe.class_rows = [](const Config& config) {
      return ClassColumns(config.classes + config.Setting("keypoints", kCocoKeypoints), false);
    };
  }
  return recipe;
}

}  // namespace libreyolo::models::yolonas
