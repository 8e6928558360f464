#include "libreyolo/train/recipe.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace libreyolo::train {
namespace {

Schedule Plain(const TrainSettings& s, int64_t epoch_steps) {
  const auto warmup_end = static_cast<int64_t>(s.warmup_epochs * static_cast<double>(epoch_steps));
  return {s.lr0,
          std::min(s.warmup_lr_start, s.lr0),
          s.lr0 * s.min_lr_ratio,
          warmup_end,
          warmup_end,
          s.epochs * epoch_steps};
}

Recipe Yolox(std::string_view) {
  return {.defaults = {.momentum = 0.9,
                       .mosaic_prob = 1,
                       .mixup_prob = 1,
                       .hsv_prob = 1,
                       .degrees = 10,
                       .shear = 2},
          .loss = {Loss::Kind::kSimOta},
          .schedule =
              [](const Recipe&, const TrainSettings& s, int64_t epoch_steps) {
                Schedule schedule = Plain(s, epoch_steps);
                schedule.decay_end -= s.no_aug_epochs * epoch_steps;
                schedule.quadratic_rise = true;
                return schedule;
              },
          .least_scale = 0.1f,
          .most_scale = 2,
          .sibling_orders = {
              {"conv1", "conv2", "conv3", "m"},
              {"cls_convs", "reg_convs", "cls_preds", "reg_preds", "obj_preds", "stems"}}};
}

Recipe Yolo9(std::string_view) {
  Recipe recipe = {.defaults = {.warmup_epochs = 3,
                                .warmup_lr_start = 1e-4,
                                .min_lr_ratio = 0.01,
                                .ema_decay = 0.9999,
                                .aux_weight = 0.25,
                                .mosaic_prob = 1,
                                .hsv_prob = 1},
                   .loss = {Loss::Kind::kTaskAligned},
                   .schedule =
                       [](const Recipe&, const TrainSettings& s, int64_t epoch_steps) {
                         Schedule schedule = Plain(s, epoch_steps);
                         schedule.linear_fall = true;
                         return schedule;
                       },
                   .warmup_momentum = 0.8,
                   .least_side = 2,
                   .sibling_orders = {{"cv1", "cv2", "cv3", "m"}}};
  for (const char* name :
       {"conv0", "conv1", "elan1", "down2", "elan2", "down3", "elan3", "down4", "elan4", "spp"})
    recipe.blocks.push_back(absl::StrCat("backbone.", name));
  for (const char* name : {"elan_up1", "elan_up2", "down1", "elan_down1", "down2", "elan_down2"})
    recipe.blocks.push_back(absl::StrCat("neck.", name));
  recipe.blocks.insert(recipe.blocks.end(), {"head", "aux", "aux_head"});
  return recipe;
}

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

// A new decoder passes its boxes on unchanged.
void InitializeDecoder(std::string_view name, const StateDict& all) {
  const Tensor& tensor = *all.Find(name);
  const auto has = [&](std::string_view part) { return absl::StrContains(name, part); };
  if (name.ends_with("sampling_offsets.bias")) {
    const std::string_view owner = name.substr(0, name.rfind("sampling_offsets"));
    SpreadSamples(tensor.floats(), all.Find(absl::StrCat(owner, "num_points_scale"))->floats());
  } else if (has("denoising_class_embed")) {
    std::ranges::fill(tensor.floats().last(tensor.shape()[1]), 0);
  } else if ((has("bbox_head.") && has(".layers.2.")) || has("reg_conf.layers.1.") ||
             has("sampling_offsets.") || has("attention_weights.") || has("gateway.gate.")) {
    std::ranges::fill(tensor.floats(), 0);
  }
}

Recipe DistributionLine() {
  return {.defaults = {.epochs = 132,
                       .optimizer = "adamw",
                       .weight_decay = 1e-4,
                       .warmup_epochs = 2,
                       .warmup_lr_start = 1e-6,
                       .backbone_lr_mult = 0.5,
                       .clip_max_norm = 0.1,
                       .ema_decay = 0.9999,
                       .no_aug_epochs = 12},
          .loss = {Loss::Kind::kQueries},
          .schedule =
              [](const Recipe&, const TrainSettings& s, int64_t epoch_steps) {
                Schedule schedule = Plain(s, epoch_steps);
                schedule.decay_start = std::max(schedule.warmup_end,
                                                schedule.decay_end - s.no_aug_epochs * epoch_steps);
                return schedule;
              },
          .crops = true,
          .sibling_orders = {{"self_attn", "linear1", "linear2", "norm1", "norm2"},
                             {"input_proj", "encoder", "lateral_convs", "fpn_blocks",
                              "downsample_convs", "pan_blocks"},
                             {"input_proj", "decoder", "denoising_class_embed", "query_pos_head",
                              "enc_output", "enc_score_head", "enc_bbox_head", "dec_score_head",
                              "pre_bbox_head", "dec_bbox_head"}},
          .initialize = InitializeDecoder};
}

Recipe Dfine(std::string_view size) {
  Recipe recipe = DistributionLine();
  recipe.defaults.lr0 = 2e-4;
  recipe.defaults.no_aug_epochs = 4;
  recipe.loss.varifocal = true;
  recipe.crop_share = 0.85;
  recipe.base_size_repeat = std::array{0, 20, 6, 4, 3}[std::string_view("nsmlx").find(size)];
  return recipe;
}

Recipe Deim(std::string_view size) {
  Recipe recipe = DistributionLine();
  recipe.defaults.lr0 = 1e-4;
  recipe.defaults.backbone_lr_mult =
      std::array{0.5, 0.5, 0.1, 0.05, 0.01}[std::string_view("nsmlx").find(size)];
  recipe.crop_share = 0.91;
  recipe.base_size_repeat = 3;
  return recipe;
}

// Each phase is capped at a share of the run, so that a short one has them all.
Schedule DeimV2Schedule(const Recipe& recipe, const TrainSettings& s, int64_t epoch_steps) {
  Schedule schedule = Plain(s, epoch_steps);
  const int64_t all = schedule.decay_end;
  schedule.quadratic_rise = true;
  schedule.warmup_end = std::min(schedule.warmup_end, all / 10);
  schedule.decay_end = all - std::min(s.no_aug_epochs * epoch_steps, all / 5);
  schedule.decay_start = std::max(
      schedule.warmup_end, std::min(recipe.flat_epochs * epoch_steps,
                                    schedule.decay_end - std::max<int64_t>(1, all * 3 / 10)));
  return schedule;
}

Recipe DeimV2(std::string_view size) {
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
  Recipe recipe = DistributionLine();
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
  recipe.schedule = DeimV2Schedule;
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
  if (!tiny && size != "n") recipe.backbone = "backbone.dinov3.";
  return recipe;
}

constexpr std::pair<std::string_view, Recipe (*)(std::string_view)> kRecipes[] = {
    {"yolox", Yolox}, {"yolo9", Yolo9}, {"dfine", Dfine}, {"deim", Deim}, {"deimv2", DeimV2}};

}  // namespace

double Schedule::At(int64_t step) const {
  const auto share = [&](int64_t from, int64_t to) {
    return static_cast<double>(step - from) / static_cast<double>(to - from);
  };
  if (warmup_end > 0 && step <= warmup_end)
    return std::lerp(first, lr0, std::pow(share(0, warmup_end), quadratic_rise ? 2 : 1));
  if (step >= decay_end) return last;
  if (step <= decay_start) return lr0;
  const double done = share(decay_start, decay_end);
  return std::lerp(lr0, last, linear_fall ? done : (1 - std::cos(std::numbers::pi * done)) / 2);
}

absl::StatusOr<Recipe> FindRecipe(std::string_view family, std::string_view size) {
  std::vector<std::string_view> names;
  for (const auto& [name, recipe] : kRecipes) {
    if (name == family) return recipe(size);
    names.push_back(name);
  }
  return absl::UnimplementedError(
      absl::StrCat("the family ", family,
                   " cannot be trained yet. These can: ", absl::StrJoin(names, ", "), "."));
}

}  // namespace libreyolo::train
