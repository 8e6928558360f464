// The labels of the tasks that find no boxes. Errors name the file.
#ifndef LIBREYOLO_DATA_TASK_LABELS_H_
#define LIBREYOLO_DATA_TASK_LABELS_H_

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/data/dataset.h"

namespace libreyolo {

// The map beside an image, with NaN where it is unlabelled. For semantic, classes below `classes`;
// for depth, distances; for normal, vectors; and otherwise values from 0 to 1.
absl::StatusOr<PixelMap<float>> ReadLabelMap(const SplitImages& split,
                                             const std::filesystem::path& image, TaskId task,
                                             int classes);

// Each image's class, by the name of its folder.
absl::StatusOr<std::vector<int>> ClassesOfFolders(const SplitImages& split,
                                                  const std::vector<std::string>& names);

// From labels/`name`.jsonl, by the image's file name.
absl::StatusOr<std::map<std::string, std::vector<TextLine>>> ReadTextLabels(
    const SplitImages& split, const std::string& name);

struct PanopticLabel {
  struct Part {
    int class_id;
    bool crowd;
  };
  std::filesystem::path file;     // A PNG whose colours are ids.
  std::map<int32_t, Part> parts;  // By id.

  absl::StatusOr<PixelMap<int32_t>> ReadMap() const;
};
struct PanopticLabels {
  std::map<std::string, PanopticLabel> by_image;  // By its file's name.
  std::vector<bool> is_thing;
};
// From COCO's panoptic JSON. Categories go by name: the dataset's, or else the model's.
absl::StatusOr<PanopticLabels> ReadPanopticLabels(const SplitImages& split,
                                                  const std::vector<std::string>& model_names);

}  // namespace libreyolo

#endif  // LIBREYOLO_DATA_TASK_LABELS_H_
