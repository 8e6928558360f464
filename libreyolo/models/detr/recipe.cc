#include "libreyolo/models/detr/recipe.h"

#include <vector>

#include "libreyolo/models/blocks/recipes.h"
#include "libreyolo/tasks/detect/queries.h"

namespace libreyolo::models::detr {

// Python LibreYOLO does not train it, so the rates are those of the paper.
Recipe DetrRecipe(std::string_view, TaskId) {
  return {
      .defaults = {.epochs = 50,
                   .batch = 4,
                   .eval_interval = 1,
                   .optimizer = "adamw",
                   .lr0 = 1e-4,
                   .weight_decay = 1e-4,
                   .warmup_epochs = 0,
                   .backbone_lr_mult = 0.1,
                   .clip_max_norm = 0.1,
                   .no_aug_epochs = 0,
                   .scheduler = "cos",
                   .mosaic_scale = {1, 1.5}},
      .loss = {Loss::Kind::kSoftmaxQueries},
      .crop = Cropping::kZoom,
      .crop_prob = 0.5,
      .for_new_classes = [](Config& config) { config.settings["columns"] = config.classes + 1; },
      .class_rows =
          [](const Config& config) {
            const bool coco = config.classes == 80 && config.Setting("columns", 0) == 0;
            std::vector<int> rows = ClassColumns(config.classes, coco);
            rows.push_back(coco ? kCocoCategoryIds : config.classes);  // For no object.
            return rows;
          }};
}

}  // namespace libreyolo::models::detr
