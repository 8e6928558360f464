#include "libreyolo/models/yolox/recipe.h"

namespace libreyolo::models::yolox {

Recipe YoloxRecipe(std::string_view, TaskId) {
  return {.defaults = {.momentum = 0.9,
                       .mosaic_prob = 1,
                       .mixup_prob = 1,
                       .hsv_prob = 1,
                       .degrees = 10,
                       .shear = 2,
                       .mosaic_scale = {0.1, 2}},
          .loss = {Loss::Kind::kSimOta},
          .sibling_orders = {
              {"conv1", "conv2", "conv3", "m"},
              {"cls_convs", "reg_convs", "cls_preds", "reg_preds", "obj_preds", "stems"}}};
}

}  // namespace libreyolo::models::yolox
