// What each task supplies. Each is defined in its own folder, and listed once in tasks.cc.
#ifndef LIBREYOLO_TASKS_TASK_H_
#define LIBREYOLO_TASKS_TASK_H_

#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/tasks/distance.h"
#include "libreyolo/tasks/painter.h"

namespace libreyolo {

// One part of a result as a named array, or as a list of strings. It owns its memory.
struct Field {
  std::string_view name;
  Tensor values;
  std::vector<std::string> texts;
  bool is_text = false;
};

struct Task {
  TaskId id;
  // All that the task adds to the boxes, under the names of Python LibreYOLO's Results.
  std::vector<Field> (*fields)(const Results& results);
  void (*draw)(const Results& results, Painter& painter);
  // Covers every field. Fails with FailedPrecondition if `want` holds nothing to compare.
  absl::StatusOr<Distance> (*distance)(const Results& want, const Results& got);
  // What Distance::similarity measures, in words for the user.
  std::string_view similarity;
  // Without labels, quantization accepts a model that is this similar to the float one. The default
  // costs real detectors about 0.01 of mAP50-95.
  double accepted_similarity = 0.94;
};

// Copies `items`, each of which must consist of elements of `dtype` alone, into a field.
template <class Item>
Field ArrayField(std::string_view name, DType dtype, Shape shape, const std::vector<Item>& items) {
  const Tensor values = Tensor::Uninitialized(dtype, std::move(shape));
  if (!items.empty()) std::memcpy(values.bytes().data(), items.data(), values.bytes().size());
  return {name, values};
}

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TASK_H_
