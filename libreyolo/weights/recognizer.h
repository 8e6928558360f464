// How a family tells its own weights from their names and shapes alone.
#ifndef LIBREYOLO_WEIGHTS_RECOGNIZER_H_
#define LIBREYOLO_WEIGHTS_RECOGNIZER_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "libreyolo/base/tensor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

struct Recognized {
  std::string size;                  // Empty if the tensors do not tell.
  int64_t classes = 0;               // Likewise 0.
  std::optional<StateDict> renamed;  // If the names were not LibreYOLO's.
  PyDict extras;
  std::vector<std::string> names;  // If the family reads labels in a way of its own.
  bool keeps_precision = false;    // Otherwise converting widens floats to 32 bits.
  std::string objection;  // Why the file cannot be used, though the tensors are this family's.
  std::string task;       // If the family has several.
};

// What may tell apart the models whose tensors look alike.
struct Clues {
  std::string file_name;    // In lower case.
  std::string_view family;  // If the file states it.
  const PyDict& keys;       // The file's.
};

// The key under which the config.json of a Hub repository joins its tensors.
inline constexpr char kHubConfigKey[] = "transformers_config";

using RecognizeFunction = std::optional<Recognized> (*)(const StateDict& tensors,
                                                        const Clues& clues);

// Rewrites a file that another version of Python LibreYOLO saved, and leaves any other alone.
using RespellFunction = void (*)(PyDict& file);

struct Recognizer {
  std::string_view family;
  RecognizeFunction recognize;
  RespellFunction respell = nullptr;
};

// One side of a tensor, or 0 if there is no such tensor or side.
inline int64_t SideOf(const StateDict& tensors, std::string_view name, size_t axis = 0) {
  const Tensor* tensor = tensors.Find(name);
  return tensor && axis < tensor->shape().size() ? tensor->shape()[axis] : 0;
}

inline bool HasTensorsUnder(const StateDict& tensors, std::string_view prefix) {
  return std::ranges::any_of(
      tensors, [&](const StateDict::Entry& entry) { return entry.first.starts_with(prefix); });
}

// How many of prefix0., prefix1. and so on hold tensors.
inline int CountUnder(const StateDict& tensors, const std::string& prefix) {
  int count = 0;
  while (count < 1000 && HasTensorsUnder(tensors, prefix + std::to_string(count) + ".")) ++count;
  return count;
}

// The size that has this measure, or an empty string.
inline std::string SizeBy(int64_t measure,
                          std::initializer_list<std::pair<int64_t, const char*>> sizes) {
  for (const auto& [value, size] : sizes) {
    if (value == measure) return size;
  }
  return "";
}

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_RECOGNIZER_H_
