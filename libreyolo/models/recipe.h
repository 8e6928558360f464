// How a family is trained, beyond the settings that a user may change.
#ifndef LIBREYOLO_MODELS_RECIPE_H_
#define LIBREYOLO_MODELS_RECIPE_H_

#include <climits>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/graph/graph.h"
#include "libreyolo/models/family.h"
#include "libreyolo/train/settings.h"

namespace libreyolo::models {

struct Loss {
  enum class Kind {
    kSimOta,          // YOLOX's.
    kTaskAligned,     // YOLO9's.
    kAlignedFocal,    // YOLO-NAS's, with keypoints or angles if the task has them.
    kQueries,         // RT-DETR's and its successors', with denoising.
    kQueryGroups,     // RF-DETR's, with masks, keypoints or angles if the task has them.
    kSoftmaxQueries,  // DETR's.
    kImageClasses,
    kPixelClasses,
  } kind;

  // These apply to kTaskAligned. A second head is an auxiliary one, unless it is one to one.
  int levels = 3;
  bool one_to_one = false;

  bool rotated = false;  // For kAlignedFocal.

  // These apply to kQueries.
  bool varifocal = false;     // Otherwise the matchability-aware loss.
  bool distributions = true;  // Also trains the bins, and shares box matches among the layers.
  int overlap_matching_epoch = INT_MAX;  // From then on, matching goes by score and overlap.

  // The queries form this many groups, and each group is matched to all the objects.
  int groups = 1;
};

// How the optimiser treats a parameter.
struct Treatment {
  int group;  // Groups come in this order. Their numbers need not be consecutive.
  bool decays;
  double lr_factor = 1;
};

// Norms' weights, other weights, and the rest. Only the second decay.
inline Treatment UsualTreatment(const graph::Parameter& parameter, const TrainSettings& settings) {
  const int kind = !parameter.name.ends_with(".weight") ? 2 : parameter.shape.size() > 1;
  const bool slow = settings.backbone_lr_mult != 1 && parameter.name.starts_with("backbone.");
  return {kind + (slow ? 3 : 0), kind == 1, slow ? settings.backbone_lr_mult : 1};
}

// Which part of an image is shown, when it is not in a mosaic.
enum class Cropping {
  kNone,
  kAroundObjects,  // After distorting the colours, and perhaps zooming out.
  kZoom,           // A window whose size follows `mosaic_scale`.
  kArea,           // A window whose area follows `scale`, and whose shape varies a little.
};

struct Recipe {
  TrainSettings defaults;
  Loss loss;
  std::function<Treatment(const graph::Parameter&, const TrainSettings&)> treat = UsualTreatment;
  bool group_for_each = false;  // Python gives each parameter a group of its own.

  int flat_epochs = 0;         // If not 0, DEIMv2's form of the flat_cosine schedule.
  double warmup_momentum = 0;  // If not 0, momentum starts there.
  double ema_steps = 2000;     // The average's decay rises over about so many steps.

  Cropping crop = Cropping::kNone;
  double crop_prob = 1;
  double crop_share = 1;  // Crops and changes of size end after this share of the run.
  float least_side = 1;   // Pixels. Less than this is left of an object only by mosaics and crops.
  // If not 0, the input's size varies, and imgsz is so many times as likely as each other size.
  int base_size_repeat = 0;
  double size_reach = 0.25;  // The most that it varies, as a share of imgsz.

  // Those that `freeze` counts. The top-level modules, if empty.
  std::vector<std::string> blocks;
  // Lists of sibling modules and parameters that Python creates in another order than it runs them.
  std::vector<std::vector<std::string_view>> sibling_orders;

  // Each of these may be null.
  // Adjusts a tensor that was not taken from a checkpoint.
  std::function<void(std::string_view name, const StateDict& all)> initialize;
  // Drops or changes the settings that were read off a checkpoint and held only for its classes.
  void (*for_new_classes)(Config& config) = nullptr;
  // The row of each class in the class layers, and then any further rows that are worth keeping.
  // Otherwise class i has row i.
  std::vector<int> (*class_rows)(const Config& config) = nullptr;
  // Tensors that Python reads from a checkpoint, though no network of ours does.
  StateDict (*tables)(const Config& config, const graph::Declarations& declarations) = nullptr;
};

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_RECIPE_H_
