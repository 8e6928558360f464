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
  bool smallest;       // Whether it is the smallest size of its family and task.
  bool whole = false;  // Has every layer, unlike the others of its family.

  friend void PrintTo(const TaskCase& one, std::ostream* out) { *out << one.name; }
};

inline std::vector<TaskCase> TaskCases() {
  std::vector<TaskCase> cases;
  for (const models::Family& family : models::Families()) {
    std::set<TaskId> tasks;
    for (const models::Family::Size& size : family.sizes) {
      if (IsCoreDetector(family, size)) continue;
      std::string name = absl::StrCat(family.name, "_", NameOf(size.task), "_", size.name);
      std::ranges::replace(name, '-', '_');
      // Detectors need more anchors than they have queries.
      const int side = size.task == TaskId::kClassify || size.task == TaskId::kEmbed ||
                               size.task == TaskId::kPoint || size.task == TaskId::kGaze
                           ? size.imgsz
                       : FindsBoxes(size.task)         ? 320
                       : size.task == TaskId::kRestore ? 64
                                                       : 128;
      SeededModel model = SmallModel(family, size, 5, side);
      model.smooth_queries =
          family.name == "dinodetr" || family.name == "lwdetr" || family.name == "rfdetr";
      const SeededModel shortened = Shortened(model);
      cases.push_back({name, shortened, tasks.insert(size.task).second});
      if (cases.back().smallest && size.task == family.sizes[0].task &&
          shortened.config.settings != model.config.settings)
        cases.push_back({name + "_whole", SmallModel(family, size, 5, size.imgsz), false, true});
      if (family.name != "yolonas" || size.task != TaskId::kPose || !cases.back().smallest)
        continue;
      cases.push_back(cases.back());
      cases.back().name += "_classes";
      cases.back().model.config.classes = 3;
    }
  }
  return cases;
}

// Larger models are checked by the names and shapes of their parameters alone.
inline bool IsRun(const TaskCase& one, const graph::Declarations& declarations) {
  return one.whole || one.model.config.settings.contains("text_layers") ||
         CountParameters(declarations).trained < 100'000'000;
}

// For a model that reads text. Grounding DINO needs two captions for the longer list.
inline std::vector<std::string> ClassesFor(const TaskCase& one) {
  std::vector<std::string> names = {"cat", "Hard Hat", "the ox", "hat's", "a.b"};
  for (char letter = 'c'; one.name == "grounding_dino_detect_b" && letter < 'z'; ++letter)
    names.emplace_back(9, letter);
  return names;
}

// Seeded weights name a box only within a narrow range of thresholds.
inline float TextThresholdFor(const TaskCase& one) { return one.whole ? 0.4f : 0.6f; }

inline Image ImageFor(const TaskCase& one) {
  if (one.model.family == "ov_deim" && one.smallest)
    return SeededImage({450, 333});  // It shrinks in another way.
  return SeededImage(one.model.config.task == TaskId::kRestore ? ImageSize{37, 54}
                                                               : ImageSize{150, 220});
}

}  // namespace libreyolo::parity

#endif  // TOOLS_PARITY_TASK_CASES_H_
