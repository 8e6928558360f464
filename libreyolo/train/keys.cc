#include "libreyolo/train/keys.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/text.h"
#include "libreyolo/train/schedule.h"

namespace libreyolo::train {
namespace {

using S = TrainSettings;

constexpr Key kKeys[] = {
    {"data", &S::data, "The dataset's YAML file."},
    {"epochs", &S::epochs, "Number of passes over the dataset.", 1},
    {"batch", &S::batch, "Images per step, over all processes.", 1, 65536},
    {"seed", &S::seed, "Random seed for new weights and augmentation.", 0, 2147483647},
    {"eval_interval", &S::eval_interval, "Validate every N epochs and after the last."},
    {"max_det", &S::max_det, "In validation, keep at most this many detections per image.", 1},
    {"eval_max_det", &S::eval_max_det, "The most detections scored for an image and class.", 1},
    {"patience", &S::patience, "Stop after N epochs without a better score; 0 never stops."},
    {"save_period", &S::save_period, "Save a checkpoint every N epochs; 0 turns this off."},
    {"optimizer", &S::optimizer, "Optimizer: sgd, adam or adamw."},
    {"scheduler", &S::scheduler,
     "Schedule: yoloxwarmcos, linear, cos, flat_cosine, constant or step."},
    {"lr0", &S::lr0, "Peak learning rate."},
    {"momentum", &S::momentum, "SGD momentum.", 0, 0.9999},
    {"weight_decay", &S::weight_decay, "Weight decay; norms and biases are exempt.", 0, 1},
    {"warmup_epochs", &S::warmup_epochs, "Epochs of learning rate warm-up."},
    {"warmup_lr_start", &S::warmup_lr_start, "Learning rate at the start of warm-up."},
    {"min_lr_ratio", &S::min_lr_ratio, "Final learning rate as a fraction of lr0.", 0, 1},
    {"backbone_lr_mult", &S::backbone_lr_mult, "Multiplier for the backbone's learning rate."},
    {"clip_max_norm", &S::clip_max_norm, "Clip gradients to this norm; 0 turns clipping off."},
    {"ema", &S::ema, "Validate and keep a moving average of the weights."},
    {"ema_decay", &S::ema_decay, "Decay of the weights' exponential moving average.", 0, 1},
    {"aux_weight", &S::aux_weight, "Loss weight of yolo9's auxiliary head; 0 turns it off."},
    {"no_aug_epochs", &S::no_aug_epochs, "Final epochs that use only flips and HSV jitter."},
    {"mosaic_prob", &S::mosaic_prob, "Probability of a four-image mosaic.", 0, 1},
    {"mixup_prob", &S::mixup_prob, "Probability of mixup on a mosaic or a zoom.", 0, 1},
    {"hsv_prob", &S::hsv_prob, "Probability of HSV colour jitter.", 0, 1},
    {"flip_prob", &S::flip_prob, "Probability of a horizontal flip.", 0, 1},
    {"flipud", &S::flipud, "Probability of a vertical flip.", 0, 1},
    {"degrees", &S::degrees, "Largest rotation of a mosaic, in degrees.", 0, 180},
    {"translate", &S::translate, "Largest shift of a mosaic, as a fraction of its side.", 0, 1},
    {"shear", &S::shear, "Largest shear of a mosaic, in degrees.", 0, 40},
    {"multi_scale", &S::multi_scale, "Vary the input size, where the recipe does."},
    {"precise_bn", &S::precise_bn, "Measure BatchNorm's statistics on N images after each epoch."},
    {"single_cls", &S::single_cls, "Train every object as one class."},
    {"class_weights", &S::class_weights, "Weigh a classifier's rare classes up."},
    {"device", &S::device, "Device to run on: auto, cpu, cuda or cuda:N."},
    {"amp", &S::amp, "Use mixed precision on a GPU."},
    {"amp_dtype", &S::amp_dtype, "Mixed precision type: float16 or bfloat16."},
    {"threads", &S::threads, "Threads for the network; 0 for every core.", 0, 1024},
    {"workers", &S::workers, "Threads that load images.", 0, 1024},
    {"cache", &S::cache, "Keep the images in memory."},
};

constexpr struct RangeKey {
  std::string_view name;
  std::array<double, 2> S::* member;
  double max;
} kRangeKeys[] = {{"scale", &S::scale, 1}, {"mosaic_scale", &S::mosaic_scale, 10}};

std::vector<PyValue> ItemsOf(const PyValue& value) {
  if (value.is_none()) return {};
  return value.As<PySequence>() ? value.As<PySequence>()->items : std::vector{value};
}

int Narrowed(int64_t number) {
  return static_cast<int>(std::clamp<int64_t>(number, -1, INT32_MAX));
}

template <class T>
void Read(const PyValue& value, T& setting) {
  if constexpr (std::is_same_v<T, int> || std::is_same_v<T, double>) {
    if (value.As<int64_t>()) setting = Narrowed(*value.As<int64_t>());
  }
  if constexpr (!std::is_same_v<T, int>) {
    if (value.As<T>()) setting = *value.As<T>();
  }
}

}  // namespace

std::span<const Key> Keys() { return kKeys; }

PyDict ToConfig(const TrainSettings& settings) {
  PyDict config;
  for (const Key& key : kKeys)
    std::visit([&](auto member) { config.Append(key.name, settings.*member); }, key.member);
  config.Set("data", AsUtf8(settings.data));  // PyTorch cannot read other text.
  const auto [height, width] = settings.imgsz;
  config.Append("imgsz", height == width ? PyValue(height) : PySequence{{height, width}});
  for (const RangeKey& key : kRangeKeys) {
    const auto [low, high] = settings.*key.member;
    config.Append(key.name, PySequence{{low, high}, PySequence::Kind::kTuple});
  }
  config.Append("classes", settings.classes.empty()
                               ? PyValue()
                               : PySequence{{settings.classes.begin(), settings.classes.end()}});
  PySequence frozen;
  for (const std::string& item : settings.freeze) {
    int index = 0;
    frozen.items.push_back(absl::SimpleAtoi(item, &index) ? PyValue(index) : item);
  }
  config.Append("freeze", frozen.items.empty()       ? PyValue()
                          : frozen.items.size() == 1 ? frozen.items[0]
                                                     : frozen);
  return config;
}

void ReadConfig(const PyValue& config, TrainSettings& settings) {
  for (const Key& key : kKeys) {
    if (key.name != "device" && key.name != "threads")
      std::visit([&](auto member) { Read(config[key.name], settings.*member); }, key.member);
  }
  if (const std::vector<PyValue> sides = ItemsOf(config["imgsz"]); !sides.empty()) {
    Read(sides.front(), settings.imgsz.height);
    Read(sides.back(), settings.imgsz.width);
  }
  for (const RangeKey& key : kRangeKeys) {
    const std::vector<PyValue> ends = ItemsOf(config[key.name]);
    for (size_t i = 0; ends.size() == 2 && i < 2; ++i) Read(ends[i], (settings.*key.member)[i]);
  }
  for (const PyValue& item : ItemsOf(config["classes"]))
    Read(item, settings.classes.emplace_back());
  for (const PyValue& item : ItemsOf(config["freeze"])) settings.freeze.push_back(item.Str());
  // In a list, even a single number is an index.
  if (config["freeze"].As<PySequence>() && settings.freeze.size() == 1)
    settings.freeze.push_back(settings.freeze[0]);
}

absl::Status Check(const TrainSettings& settings) {
  for (const Key& key : kKeys) {
    const auto number = [&](auto member) {
      if constexpr (std::is_same_v<decltype(member), std::string S::*>) {
        return key.min;
      } else {
        return static_cast<double>(settings.*member);
      }
    };
    if (const double value = std::visit(number, key.member);
        !(value >= key.min && value <= key.max))
      return Invalid(key.name, " is ", value, ". Use ", key.min, " to ", key.max, ".");
  }
  for (const RangeKey& key : kRangeKeys) {
    if (const auto [low, high] = settings.*key.member;
        !(low >= 0.05 && low <= high && high <= key.max))
      return Invalid(key.name, " is ", low, " to ", high, ". Use a rising range within 0.05 to ",
                     key.max, ".");
  }
  if (std::ranges::count(kSchedulers, settings.scheduler) == 0)
    return Invalid("there is no scheduler '", settings.scheduler, "'. Use one of ",
                   absl::StrJoin(kSchedulers, ", "), ".");
  if (settings.optimizer != "sgd" && settings.optimizer != "adam" && settings.optimizer != "adamw")
    return Invalid("there is no optimizer '", settings.optimizer, "'. Use sgd, adam or adamw.");
  if (settings.amp_dtype != "float16" && settings.amp_dtype != "bfloat16")
    return Invalid("amp_dtype is '", settings.amp_dtype, "'. Use float16 or bfloat16.");
  const auto [least, most] = std::minmax(settings.imgsz.height, settings.imgsz.width);
  if (least < 64 || most > kMaxInputSide)
    return Invalid("each side of imgsz must be 64 to ", kMaxInputSide, " for training.");
  return absl::OkStatus();
}

}  // namespace libreyolo::train
