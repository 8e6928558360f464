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
                                             const std::filesystem::path& image,
                                             std::string_view task, int classes);

// Each image's class, by the name of its folder.
absl::StatusOr<std::vector<int>> ClassesOfFolders(const SplitImages& split,
                                                  const std::vector<std::string>& names);

// From labels/`name`.jsonl, by the image's file name.
absl::StatusOr<std::map<std::string, std::vector<TextLine>>> ReadTextLabels(
    const SplitImages& split, const std::string& name);

}  // namespace libreyolo

#endif  // LIBREYOLO_DATA_TASK_LABELS_H_
