// How each family is trained, beyond the settings that a user may change.
#ifndef LIBREYOLO_TRAIN_RECIPE_H_
#define LIBREYOLO_TRAIN_RECIPE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/train/settings.h"

namespace libreyolo::train {

struct Loss {
  enum class Kind { kSimOta, kTaskAligned, kQueries } kind;
  // These apply to kQueries only.
  bool varifocal = false;     // Otherwise the matchability-aware loss.
  bool distributions = true;  // Also trains the bins, and shares box matches among the layers.
  int overlap_matching_epoch = INT32_MAX;  // From then on, matching goes by score and overlap.
};

// The learning rate rises, stays, falls and stays again.
struct Schedule {
  double lr0, first, last;
  int64_t warmup_end, decay_start, decay_end;  // Steps.
  bool quadratic_rise = false, linear_fall = false;

  double At(int64_t step) const;
};

struct Recipe {
  TrainSettings defaults;
  Loss loss;
  Schedule (*schedule)(const Recipe&, const TrainSettings&, int64_t epoch_steps);
  int flat_epochs = 0;
  double warmup_momentum = 0;  // If not 0, momentum starts there.

  float least_scale = 0.5f, most_scale = 1.5f;  // The range of a mosaic's scale.
  bool crops = false;  // Distorts colours, zooms out and crops, until `crop_share` of the run.
  double crop_share = 1;
  float least_side = 1;  // Pixels. Less than this is left of an object only by mosaics and crops.
  int base_size_repeat =
      0;  // If not 0, sizes vary, and imgsz is so many times as likely as others.

  std::string backbone = "backbone.";  // What backbone_lr_mult applies to.
  // Those that `freeze` counts. The top-level modules, if empty.
  std::vector<std::string> blocks;
  // Lists of sibling modules that Python creates in another order than it runs them.
  std::vector<std::vector<std::string_view>> sibling_orders;
  // Adjusts a tensor that was not taken from a checkpoint. May be null.
  void (*initialize)(std::string_view name, const StateDict& all) = nullptr;
};

// Fails with Unimplemented, listing the families that can be trained.
absl::StatusOr<Recipe> FindRecipe(std::string_view family, std::string_view size);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_RECIPE_H_
