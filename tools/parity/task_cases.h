// Every other family, task and size.
#ifndef TOOLS_PARITY_TASK_CASES_H_
#define TOOLS_PARITY_TASK_CASES_H_

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/graph/parameters.h"
#include "tools/parity/cases.h"

namespace libreyolo::parity {

struct TaskCase {
  std::string name;
  SeededModel model;
  bool smallest;  // Of its family and task.

  friend void PrintTo(const TaskCase& one, std::ostream* out) { *out << one.name; }
};

inline std::vector<TaskCase> TaskCases() {
  std::vector<TaskCase> cases;
  for (const models::Family& family : models::Families()) {
    std::set<std::string_view> tasks;
    for (const models::Family::Size& size : family.sizes) {
      if (IsCoreDetector(family, size)) continue;
      std::string name = absl::StrCat(family.name, "_", size.task, "_", size.name);
      std::ranges::replace(name, '-', '_');
      // Detectors need more anchors than they have queries.
      const int side = size.task == "classify" || size.task == "point" || size.task == "gaze"
                           ? size.imgsz
                       : FindsBoxes(size.task)  ? 320
                       : size.task == "restore" ? 64
                                                : 128;
      cases.push_back({name, SmallModel(family, size, 5, side), tasks.insert(size.task).second});
      if (family.name != "yolonas" || size.task != "pose" || !cases.back().smallest) continue;
      cases.push_back(cases.back());
      cases.back().name += "_classes";
      cases.back().model.config.classes = 3;
    }
  }
  return cases;
}

// Larger models are checked by the names and shapes of their parameters alone.
inline bool IsRun(const graph::Declarations& declarations) {
  return CountParameters(declarations).trained < 100'000'000;
}

inline Image ImageFor(const TaskCase& one) {
  return SeededImage(one.model.config.task == "restore" ? ImageSize{37, 54} : ImageSize{150, 220});
}

}  // namespace libreyolo::parity

#endif  // TOOLS_PARITY_TASK_CASES_H_
