// The tasks that a checkpoint may declare, and their classes when nobody named them.
#ifndef LIBREYOLO_CHECKPOINT_TASK_NAMES_H_
#define LIBREYOLO_CHECKPOINT_TASK_NAMES_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace libreyolo {

struct TaskName {
  std::string_view name;
  std::string_view suffix;       // In file names, after a hyphen. Empty for detection.
  std::string_view lone_class;   // What a single class is called, if the task settles that.
  std::string_view other_names;  // Separated by spaces.
};

std::span<const TaskName> TaskNames();

// Accepts other names, in any case and with spaces around. Null if `text` is no task.
const TaskName* FindTask(std::string_view text);

// "class_<index>".
std::string GenericClassName(int64_t index);

// COCO's names for 80 classes, a task's lone class for one, and generic names otherwise.
std::vector<std::string> DefaultClassNames(int64_t count, std::string_view task = "detect");

inline bool FindsBoxes(std::string_view task) {
  return task == "detect" || task == "segment" || task == "pose" || task == "obb";
}

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_TASK_NAMES_H_
