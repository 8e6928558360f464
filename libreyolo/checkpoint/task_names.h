// The tasks that a checkpoint may declare, and their classes when nobody named them.
#ifndef LIBREYOLO_CHECKPOINT_TASK_NAMES_H_
#define LIBREYOLO_CHECKPOINT_TASK_NAMES_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace libreyolo {

enum class TaskId {
  kDetect,
  kSegment,
  kSemantic,
  kPanoptic,
  kPose,
  kClassify,
  kGaze,
  kObb,
  kPoint,
  kDepth,
  kEdge,
  kNormal,
  kRestore,
  kMatte,
  kOcr,
  kEmbed,
  kMesh,         // Has a result type, but no model.
  kUnsupported,  // Any other task of the checkpoint schema.
};

struct TaskName {
  TaskId id;
  std::string_view name;
  std::string_view suffix;       // In file names, after a hyphen. Empty for detection.
  std::string_view lone_class;   // What a single class is called, if the task settles that.
  std::string_view other_names;  // Separated by spaces.
};

std::span<const TaskName> TaskNames();

// Accepts other names, in any case and with spaces around. Null if `text` is no task.
const TaskName* FindTask(std::string_view text);

// Takes a task's own name, as checkpoints and results hold it. Any other text is kUnsupported.
TaskId TaskIdOf(std::string_view name);

// The task's own name, which lives as long as the program. `task` must not be kUnsupported.
std::string_view NameOf(TaskId task);

// "class_<index>".
std::string GenericClassName(int64_t index);

// COCO's names for 80 classes, a task's lone class for one, and generic names otherwise.
std::vector<std::string> DefaultClassNames(int64_t count, std::string_view task = "detect");

// Whether the task finds objects in a whole image, and is scored by COCO's mAP.
inline bool FindsBoxes(TaskId task) {
  using enum TaskId;
  return task == kDetect || task == kSegment || task == kPose || task == kObb;
}

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_TASK_NAMES_H_
