#include "libreyolo/models/blocks/recipes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/tasks/detect/queries.h"

namespace libreyolo::models {
namespace {

// Each head looks in a direction of its own, and the points of a level ever further along it.
void SpreadSamples(std::span<float> offsets, std::span<const float> point_scales) {
  const size_t points = point_scales.size(), heads = offsets.size() / points / 2;
  for (size_t head = 0, i = 0; head < heads; ++head) {
    const double angle =
        2 * std::numbers::pi * static_cast<double>(head) / static_cast<double>(heads);
    const double x = std::cos(angle), y = std::sin(angle),
                 longer = std::max(std::abs(x), std::abs(y));
    int rank = 0;
    for (const float scale : point_scales) {
      ++rank;
      for (const double along : {x, y}) offsets[i++] = static_cast<float>(along / longer * rank);
      if (rank == std::lround(1 / scale)) rank = 0;
    }
  }
}

}  // namespace

bool NameHas(const graph::Parameter& parameter, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return absl::StrContains(parameter.name, part); });
}

void InitializeDecoder(int heads, int points, std::string_view name, const StateDict& all) {
  const Tensor& tensor = *all.Find(name);
  const auto has = [&](std::string_view part) { return absl::StrContains(name, part); };
  if (name.ends_with("sampling_offsets.bias")) {
    const std::string_view owner = name.substr(0, name.rfind("sampling_offsets"));
    const Tensor* stored = all.Find(absl::StrCat(owner, "num_points_scale"));
    std::vector<float> equal(tensor.size() / heads / 2, 1 / static_cast<float>(points));
    SpreadSamples(tensor.floats(), stored ? stored->floats() : equal);
  } else if (has("denoising_class_embed")) {
    std::ranges::fill(tensor.floats().last(tensor.shape()[1]), 0);
  } else if (((has("bbox_head.") || has("bbox_embed.") || has("angle_embed.")) &&
              has(".layers.2.")) ||
             has("reg_conf.layers.1.") || has("sampling_offsets.") || has("attention_weights.") ||
             has("gateway.gate.") || has("refpoint_embed.")) {
    std::ranges::fill(tensor.floats(), 0);
  }
}

Recipe DistributionRecipe(const std::string& backbone) {
  const auto treat = [backbone](const graph::Parameter& parameter, const TrainSettings& settings) {
    const bool exempt = NameHas(parameter, {"norm", ".bn.", "bias", "lab.scale"});
    const bool slow = parameter.name.starts_with(backbone);
    return Treatment{2 * slow + exempt, !exempt, slow ? settings.backbone_lr_mult : 1};
  };
  return {
      .defaults = {.epochs = 132,
                   .optimizer = "adamw",
                   .weight_decay = 1e-4,
                   .warmup_epochs = 2,
                   .warmup_lr_start = 1e-6,
                   .backbone_lr_mult = 0.5,
                   .clip_max_norm = 0.1,
                   .ema_decay = 0.9999,
                   .no_aug_epochs = 12,
                   .scheduler = "flat_cosine"},
      .loss = {Loss::Kind::kQueries},
      .treat = treat,
      .crop = Cropping::kAroundObjects,
      .sibling_orders = {{"self_attn", "linear1", "linear2", "norm1", "norm2"},
                         {"input_proj", "encoder", "lateral_convs", "fpn_blocks",
                          "downsample_convs", "pan_blocks"},
                         {"input_proj", "decoder", "mask_decoder", "mask_head",
                          "denoising_class_embed", "query_pos_head", "enc_output", "enc_score_head",
                          "enc_bbox_head", "dec_score_head", "pre_bbox_head", "dec_bbox_head"}},
      .initialize = std::bind_front(InitializeDecoder, 8, 4)};
}

Recipe ClassifierRecipe(double lr0, double weight_decay) {
  return {.defaults = {.epochs = 100,
                       .batch = 64,
                       .eval_interval = 1,
                       .optimizer = "adamw",
                       .lr0 = lr0,
                       .weight_decay = weight_decay,
                       .warmup_epochs = 1,
                       .min_lr_ratio = 0.01,
                       .no_aug_epochs = 0},
          .loss = {Loss::Kind::kImageClasses},
          .crop = Cropping::kArea};
}

std::vector<int> ClassColumns(int classes, bool coco_category_ids) {
  std::vector<int> columns;
  for (int column = 0; std::ssize(columns) < classes; ++column) {
    if (!coco_category_ids || CocoClassOf(column) >= 0) columns.push_back(column);
  }
  return columns;
}

}  // namespace libreyolo::models
