#include "libreyolo/train/keys.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/predict_options.h"

namespace libreyolo::train {
namespace {

using S = TrainSettings;

constexpr Key kKeys[] = {
    {"data", &S::data, "A dataset YAML."},
    {"epochs", &S::epochs, "Passes over the dataset.", 1},
    {"batch", &S::batch, "Images in a step, of all processes together.", 1, 65536},
    {"seed", &S::seed, "For new weights and for augmentation.", 0, 2147483647},
    {"eval_interval", &S::eval_interval, "Validate every so many epochs, and at the last."},
    {"patience", &S::patience, "Stop after so many epochs without progress; 0 for never."},
    {"save_period", &S::save_period, "Keep epoch_N.pt every so many epochs; 0 for never."},
    {"optimizer", &S::optimizer, "sgd, adam or adamw."},
    {"lr0", &S::lr0, "The highest learning rate."},
    {"momentum", &S::momentum, "Of sgd.", 0, 0.9999},
    {"weight_decay", &S::weight_decay, "Of weights, but not of norms or biases.", 0, 1},
    {"warmup_epochs", &S::warmup_epochs, "How long the learning rate rises."},
    {"warmup_lr_start", &S::warmup_lr_start, "The first learning rate."},
    {"min_lr_ratio", &S::min_lr_ratio, "The last learning rate, over lr0.", 0, 1},
    {"backbone_lr_mult", &S::backbone_lr_mult, "The backbone's learning rate, over the rest's."},
    {"clip_max_norm", &S::clip_max_norm, "The longest gradient; 0 for any."},
    {"ema", &S::ema, "Validate and keep a moving average of the weights."},
    {"ema_decay", &S::ema_decay, "Of that average.", 0, 1},
    {"aux_weight", &S::aux_weight, "Of yolo9's auxiliary head; 0 for none."},
    {"no_aug_epochs", &S::no_aug_epochs, "The last epochs, which have only flips and HSV."},
    {"mosaic_prob", &S::mosaic_prob, "The share of images that are a mosaic of four.", 0, 1},
    {"mixup_prob", &S::mixup_prob, "The share of mosaics that are blended with an image.", 0, 1},
    {"hsv_prob", &S::hsv_prob, "The share of images whose colours shift.", 0, 1},
    {"flip_prob", &S::flip_prob, "The share that are mirrored.", 0, 1},
    {"flipud", &S::flipud, "The share that are flipped upside down.", 0, 1},
    {"degrees", &S::degrees, "The most that a mosaic is turned.", 0, 180},
    {"translate", &S::translate, "The most that it is moved, in image sides.", 0, 1},
    {"shear", &S::shear, "The most that it is sheared, in degrees.", 0, 40},
    {"multi_scale", &S::multi_scale, "Vary the input size, where the recipe does."},
    {"device", &S::device, "auto, cpu, cuda or cuda:N."},
    {"amp", &S::amp, "Mixed precision on a GPU."},
    {"amp_dtype", &S::amp_dtype, "float16 or bfloat16."},
    {"threads", &S::threads, "Threads for the network; 0 for every core.", 0, 1024},
    {"workers", &S::workers, "Threads that load images.", 0, 1024},
    {"cache", &S::cache, "Keep the images in memory."},
};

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
  const auto [height, width] = settings.imgsz;
  config.Append("imgsz", height == width ? PyValue(height) : PySequence{{height, width}});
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
