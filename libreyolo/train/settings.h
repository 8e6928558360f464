// What a training run does. The names are Python LibreYOLO's, and each family has its own defaults.
#ifndef LIBREYOLO_TRAIN_SETTINGS_H_
#define LIBREYOLO_TRAIN_SETTINGS_H_

#include <array>
#include <string>
#include <vector>

#include "libreyolo/base/results.h"

namespace libreyolo {

struct TrainSettings {
  std::string data;  // A dataset YAML.
  int epochs = 300;
  int batch = 16;  // Images per step, over all processes.
  ImageSize imgsz;
  int seed = 0;
  // Module names, in which * and ? are wildcards, or the indices of top-level blocks. A single
  // number n means the first n blocks.
  std::vector<std::string> freeze;

  int eval_interval = 10;  // In epochs; the last is always validated. 0 for never.
  int patience = 50;       // Stops after so many epochs without a better score. 0 for never.
  int save_period = 10;    // Also keeps epoch_N.pt. 0 for never.

  std::string optimizer = "sgd";  // Or adam or adamw.
  double lr0 = 0.01, momentum = 0.937, weight_decay = 5e-4;
  double warmup_epochs = 5, warmup_lr_start = 0, min_lr_ratio = 0.05;
  double backbone_lr_mult = 1;
  double clip_max_norm = 0;  // 0 for no clipping.
  bool ema = true;
  double ema_decay = 0.9998;
  double aux_weight = 0;  // The loss weight of YOLO9's auxiliary head.

  int no_aug_epochs = 15;  // The last epochs have only flips and HSV.
  double mosaic_prob = 0, mixup_prob = 0, hsv_prob = 0, flip_prob = 0.5, flipud = 0;
  double degrees = 0, translate = 0.1, shear = 0;  // The limits of a mosaic's affine transform.
  bool multi_scale = true;                         // Where the family's recipe has it.

  std::string device = "auto";
  bool amp = true;                        // Mixed precision, on a GPU.
  std::string amp_dtype = "float16";      // Or bfloat16.
  int threads = 0;                        // For the network; 0 for every core.
  int workers = 4;                        // Threads that load images.
  bool cache = false;                     // Keeps the images in memory, scaled to `imgsz`.
  int max_det = 300, eval_max_det = 100;  // For validation, as in ValidateOptions.

  // Or linear, cos, flat_cosine, constant or step.
  std::string scheduler = "yoloxwarmcos";
  // Shortens warmup_epochs and no_aug_epochs for a short run, if both are still the family's.
  bool fit_schedule = true;
  // BatchNorm's statistics are measured anew on so many images after each epoch. 0 for never.
  int precise_bn = 64;
  std::vector<int> classes;    // If not empty, objects of other classes count as background.
  bool single_cls = false;     // Trains every object as one class.
  bool class_weights = false;  // A classifier's rare classes count as much as its common ones.
  std::array<double, 2> scale = {0.5, 1};  // The share of an image that a classifier's crop takes.
  std::array<double, 2> mosaic_scale = {0.5, 1.5};  // How much a mosaic or a zoom enlarges.
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TRAIN_SETTINGS_H_
