#include "libreyolo/models/segformer/recipe.h"

#include "libreyolo/models/blocks/recipes.h"

namespace libreyolo::models::segformer {

Recipe SegFormerRecipe(std::string_view, TaskId) {
  const auto treat = [](const graph::Parameter& parameter, const TrainSettings& settings) {
    const bool head = parameter.name.starts_with("decode_head.");
    const bool exempt = parameter.shape.size() <= 1 || NameHas(parameter, {"dwconv"});
    return Treatment{2 * head + exempt, !exempt, head ? 10 : settings.backbone_lr_mult};
  };
  return {.defaults = {.epochs = 160,
                       .batch = 8,
                       .eval_interval = 1,
                       .optimizer = "adamw",
                       .lr0 = 6e-5,
                       .weight_decay = 0.01,
                       .warmup_lr_start = 1e-6,
                       .min_lr_ratio = 0,
                       .ema_decay = 0.999,
                       .no_aug_epochs = 0,
                       .scheduler = "linear",
                       .mosaic_scale = {0.5, 2}},
          .loss = {Loss::Kind::kPixelClasses},
          .treat = treat,
          .crop = Cropping::kZoom,
          .sibling_orders = {{"q_proj", "k_proj", "v_proj", "o_proj", "sequence_reduction"}}};
}

}  // namespace libreyolo::models::segformer
