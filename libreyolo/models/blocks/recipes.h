// What the training recipes of several families share.
#ifndef LIBREYOLO_MODELS_BLOCKS_RECIPES_H_
#define LIBREYOLO_MODELS_BLOCKS_RECIPES_H_

#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/models/recipe.h"

namespace libreyolo::models {

// Whether any of `parts` is somewhere in the parameter's name.
bool NameHas(const graph::Parameter& parameter, std::initializer_list<std::string_view> parts);

// Makes a new decoder pass its boxes on unchanged, and spreads the samples of its deformable
// attention. A level has `points` of them for each of `heads`, unless the tensors say otherwise.
void InitializeDecoder(int heads, int points, std::string_view name, const StateDict& all);

// D-FINE's and its successors'. Names that start with `backbone` learn at backbone_lr_mult.
Recipe DistributionRecipe(const std::string& backbone = "backbone.");

Recipe ClassifierRecipe(double lr0, double weight_decay);

// For Recipe::class_rows: those of a head whose columns may be COCO's category ids.
std::vector<int> ClassColumns(int classes, bool coco_category_ids);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_RECIPES_H_
