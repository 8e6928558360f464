// How a family tells its own weights from their names and shapes alone.
#ifndef LIBREYOLO_WEIGHTS_RECOGNIZER_H_
#define LIBREYOLO_WEIGHTS_RECOGNIZER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libreyolo/base/tensor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

struct Recognized {
  std::string size;     // Empty if the tensors do not tell.
  int64_t classes = 0;  // Likewise 0.
  std::optional<StateDict> renamed;  // If the names were not LibreYOLO's.
  PyDict extras;
};

using RecognizeFunction = std::optional<Recognized> (*)(const StateDict& tensors);

struct Recognizer {
  std::string_view family;
  RecognizeFunction recognize;
};

// One side of a tensor, or 0 if there is no such tensor or side.
inline int64_t SideOf(const StateDict& tensors, std::string_view name, size_t axis = 0) {
  const Tensor* tensor = tensors.Find(name);
  return tensor && axis < tensor->shape().size() ? tensor->shape()[axis] : 0;
}

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_RECOGNIZER_H_
