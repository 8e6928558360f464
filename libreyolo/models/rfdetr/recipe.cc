#include "libreyolo/models/rfdetr/recipe.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/models/blocks/proposals.h"
#include "libreyolo/models/blocks/recipes.h"
#include "libreyolo/models/rfdetr/keypoints.h"

namespace libreyolo::models::rfdetr {
namespace {

// The backbone's layers learn ever more slowly towards its input. Python has no use for
// backbone_lr_mult here, so that key's default stands for Python's rates.
Treatment Treat(const graph::Parameter& parameter, const TrainSettings& settings) {
  if (!parameter.name.starts_with("backbone.0.encoder."))
    return parameter.name.starts_with("transformer.decoder.") ? Treatment{2, true, 0.7}
                                                              : Treatment{0, true};
  constexpr std::string_view kLayer = ".layer.";
  const size_t at = parameter.name.find(kLayer);
  const int above = NameHas(parameter, {"embeddings"}) ? 14
                    : at == std::string::npos
                        ? 0
                        : 13 - std::stoi(parameter.name.substr(at + kLayer.size()));
  return {1, !NameHas(parameter, {"bias", "norm", "embeddings"}),
          settings.backbone_lr_mult * 7.35 * std::pow(0.8, above)};
}

// The spare column, which is never a target, is the first for poses and otherwise the last.
void ForNewClasses(Config& config) {
  config.settings["columns"] = config.classes + 1;
  if (config.task != TaskId::kPose) return;
  config.settings["keypoint_columns"] = config.classes + 1;
  for (int i = 0; i <= config.classes; ++i)
    config.settings[absl::StrCat("keypoints.", i)] =
        i == 0 ? 0 : config.Setting("keypoints", kCocoKeypoints);
}

std::vector<int> RowsOfClasses(const Config& config) {
  const bool coco = config.classes == 80 && config.Setting("columns", 0) == 0;
  std::vector<int> rows = ClassColumns(config.classes, coco);
  const bool spare_first = config.task == TaskId::kPose && KeypointCounts(config)[0] == 0;
  for (int& row : rows) row += spare_first;
  rows.push_back(coco || spare_first ? 0 : config.classes);
  return rows;
}

// From the first mask Python learns how many keypoints each class has. The second marks the pairs
// of keypoints that are of different classes, after a row and a column for their query.
StateDict KeypointTables(const Config& config, const graph::Declarations&) {
  const std::vector<int> counts =
      config.task == TaskId::kPose ? KeypointCounts(config) : std::vector<int>();
  const int64_t slots = counts.empty() ? 0 : std::ranges::max(counts);
  const Tensor active = Tensor::Zeros(DType::kBool, {std::ssize(counts), slots});
  std::vector<int> owners = {-1};
  for (int column = 0; column < std::ssize(counts); ++column) {
    std::fill_n(&active.bytes()[slots * column], counts[column], std::byte{1});
    owners.insert(owners.end(), counts[column], column);
  }
  StateDict tables;
  tables.Set("_kp_active_mask", active);
  if (counts.empty()) return tables;

  const int64_t all = std::ssize(owners);
  const Tensor apart = Tensor::Zeros(DType::kBool, {all, all});
  for (int64_t i = all; i < all * all; ++i)
    apart.bytes()[i] = std::byte{i % all > 0 && owners[i / all] != owners[i % all]};
  tables.Set("transformer.decoder.keypoint_class_mask", apart);
  return tables;
}

}  // namespace

Recipe RfDetrRecipe(std::string_view, TaskId) {
  return {.defaults = {.epochs = 100,
                       .batch = 4,
                       .eval_interval = 1,
                       .patience = 0,
                       .optimizer = "adamw",
                       .lr0 = 1e-4,
                       .weight_decay = 1e-4,
                       .warmup_epochs = 0,
                       .min_lr_ratio = 0,
                       .backbone_lr_mult = 0.1,
                       .clip_max_norm = 0.1,
                       .ema_decay = 0.993,
                       .no_aug_epochs = 0,
                       .scheduler = "step",
                       .mosaic_scale = {1, 1.5}},
          .loss = {.kind = Loss::Kind::kQueryGroups, .groups = kQueryGroups},
          .treat = Treat,
          .group_for_each = true,
          .ema_steps = 100,
          .crop = Cropping::kZoom,
          .crop_prob = 0.5,
          .base_size_repeat = 1,
          .size_reach = 0.42,
          .blocks = {"backbone.0.encoder", "backbone.0.projector", "transformer.decoder"},
          .sibling_orders =
              {{"transformer", "class_embed", "bbox_embed", "angle_embed", "segmentation_head",
                "refpoint_embed", "query_feat", "backbone", "keypoint_embed"},
               {"decoder", "enc_output", "enc_output_norm", "keypoint_query_initializer",
                "keypoint_query_initializer_enc", "enc_out_keypoint_embed", "enc_out_bbox_embed",
                "enc_out_class_embed"},
               {"keypoint_pos_embed", "layers", "norm", "ref_point_head"},
               {"instance_kp_layer_scale", "self_attn", "norm1", "cross_attn", "linear1", "linear2",
                "norm2", "norm3", "kp_inst_self_attn", "kp_inst_norm", "kp_norm", "kp_cross_attn",
                "kp_cross_attn_norm", "kp_linear1", "kp_linear3", "kp_norm5"},
               {"cv1", "cv2", "m"},
               {"cls_token", "mask_token", "position_embeddings", "patch_embeddings"}},
          .initialize = std::bind_front(InitializeDecoder, 16, 2),
          .for_new_classes = ForNewClasses,
          .class_rows = RowsOfClasses,
          .tables = KeypointTables};
}

}  // namespace libreyolo::models::rfdetr
