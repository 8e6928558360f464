// The fields of PredictOptions that hold one value, by name. The library checks ranges from this
// table, and the command and the Python package take their keys from it.
#ifndef LIBREYOLO_OPTIONS_PREDICT_KEYS_H_
#define LIBREYOLO_OPTIONS_PREDICT_KEYS_H_

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/status.h"
#include "libreyolo/base/predict_options.h"

namespace libreyolo {

struct PredictKey {
  std::string_view name;
  std::variant<bool PredictOptions::*, int PredictOptions::*, double PredictOptions::*,
               std::string PredictOptions::*>
      member;
  std::string_view help;
  double min = 0, max = std::numeric_limits<int>::max();  // For a number, both inclusive.
  bool zero_is_automatic = false;             // Allows 0 too, which leaves the choice to the model.
  std::span<const std::string_view> choices;  // For a text, which may also be empty.
};

std::span<const PredictKey> PredictKeys();

// Fails with InvalidArgument if an option is out of range for a model with so many classes.
absl::Status CheckOptions(const PredictOptions& options, int classes);

}  // namespace libreyolo

#endif  // LIBREYOLO_OPTIONS_PREDICT_KEYS_H_
