// The readers that LoadDataset is made of. Their errors name the file.
#ifndef LIBREYOLO_DATA_FORMATS_H_
#define LIBREYOLO_DATA_FORMATS_H_

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/data/dataset.h"

namespace libreyolo::data {

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, int64_t max_bytes);

// Whether something other than a folder is there.
bool IsFile(const std::filesystem::path& path);
// What is directly in a folder and not hidden, by name.
std::vector<std::filesystem::path> FilesIn(const std::filesystem::path& folder);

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
  std::vector<int> flip_order;  // flip_idx
};
absl::StatusOr<Description> ReadDescription(const std::filesystem::path& yaml,
                                            const std::string& split,
                                            TaskId task = TaskId::kDetect);

// What a labelling tool's export folder holds for a split, if it has no data.yaml. One whose images
// are in one set gives that for any split. If there are `annotations`, `images` is empty.
struct ExportedSplit {
  Description description;
  bool is_named = false;  // Whether the export itself has a split of this name.
};
absl::StatusOr<ExportedSplit> DescribeExport(const std::filesystem::path& folder,
                                             const std::string& split);

// Finds the files that a list names, which may keep a prefix of the tool or machine that wrote it.
// Each is sought whole in every folder, and then by ever shorter ends of its path. One that is
// missing gets its whole path in the first folder.
std::vector<std::string> LocateListed(std::span<const std::filesystem::path> listed,
                                      std::span<const std::filesystem::path> folders);

// The label file of each image, or an empty path. It may spell the name with a URL's escapes, in
// another case or with the image's extension. Warns of label files that belong to no image, if an
// image lacks one.
std::vector<std::filesystem::path> FindLabelFiles(std::span<const std::string> images);

// The last "images" folder becomes "labels". Without one, labels lie beside their images.
std::filesystem::path LabelFileOf(const std::filesystem::path& image);
struct RowForm {
  bool outlined = false;                    // The polygon is needed, not only its box.
  bool posed = false;                       // The keypoints are needed.
  int keypoints = 0, keypoint_numbers = 3;  // kpt_shape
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
