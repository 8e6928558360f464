// The readers that LoadDataset is made of. Their errors name the file.
#ifndef LIBREYOLO_DATA_FORMATS_H_
#define LIBREYOLO_DATA_FORMATS_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/data/dataset.h"

namespace libreyolo::data {

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, int64_t max_bytes);

// With slashes for Windows' backslashes.
std::filesystem::path PathOf(std::string_view text);

// What a dataset YAML says about one split.
struct Description {
  std::filesystem::path root;
  std::vector<std::filesystem::path> images;  // Folders or lists, as written.
  std::filesystem::path annotations;          // Empty for YOLO labels.
  std::vector<std::string> names;
  int class_count = 0;  // 0 if it gives neither names nor nc.
  std::string download;
  int keypoints = 0, keypoint_numbers = 3;  // kpt_shape
  std::map<std::string, std::string> keys;  // All that have a single value, or one for the split.
  std::map<int, int> label_mapping;
};
absl::StatusOr<Description> ReadDescription(const std::filesystem::path& yaml,
                                            const std::string& split,
                                            TaskId task = TaskId::kDetect);

// The last "images" folder becomes "labels". Without one, labels lie beside their images.
std::filesystem::path LabelFileOf(const std::filesystem::path& image);
struct RowForm {
  bool outlined = false;  // The polygon is needed, not only its box.
  int keypoints = 0, keypoint_numbers = 3;
};
// `repaired` counts the rows that were dropped as empty or repeated.
std::vector<Label> ParseYoloLabels(const std::string& file, std::string_view text, int class_count,
                                   int& repaired, Faults& faults, const RowForm& form = {});

// The samples' paths are the file's own. With no `names`, classes are the categories in id order.
absl::StatusOr<Dataset> ReadCoco(const std::filesystem::path& json,
                                 const std::vector<std::string>& names, TaskId task);

// Downloads a zip file and unpacks it as `root`, which appears whole or not at all.
absl::Status FetchDataset(const std::string& url, const std::filesystem::path& root);

}  // namespace libreyolo::data

#endif  // LIBREYOLO_DATA_FORMATS_H_
