// The settings by name: for the command line, and for the "config" of a checkpoint.
#ifndef LIBREYOLO_TRAIN_KEYS_H_
#define LIBREYOLO_TRAIN_KEYS_H_

#include <span>
#include <string_view>
#include <variant>

#include "absl/status/status.h"
#include "libreyolo/checkpoint/py_value.h"
#include "libreyolo/train/settings.h"

namespace libreyolo::train {

struct Key {
  std::string_view name;
  std::variant<bool TrainSettings::*, int TrainSettings::*, double TrainSettings::*,
               std::string TrainSettings::*>
      member;
  std::string_view help;
  double min = 0, max = 1e6;
};

// Those that are single values.
std::span<const Key> Keys();

PyDict ToConfig(const TrainSettings& settings);
// Takes what `config` has of the right type, apart from what depends on the machine.
void ReadConfig(const PyValue& config, TrainSettings& settings);

absl::Status Check(const TrainSettings& settings);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_KEYS_H_
