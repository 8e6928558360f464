// The files that a validation writes.
#ifndef LIBREYOLO_EVAL_REPORTS_H_
#define LIBREYOLO_EVAL_REPORTS_H_

#include <filesystem>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "libreyolo/eval/score.h"

namespace libreyolo {

// COCO's results format, with every digit, so that pycocotools scores what we scored. Classes keep
// their ids if `category_ids` is empty, and are left out where it has none.
absl::Status WritePredictions(const std::filesystem::path& path,
                              std::span<const ScoredImage> images,
                              std::span<const int64_t> category_ids);

// Writes pr_curves.png, confusion_matrix.png and the images with the most mistakes into `folder`.
absl::Status WritePlots(const std::filesystem::path& folder, std::span<const ScoredImage> images,
                        std::span<const std::string> names, const DetectionMetrics& metrics);

// The masks, keypoints or corners of each detection, for ScoredImage::members.
std::vector<std::string> MembersOf(const Results& results);

}  // namespace libreyolo

#endif  // LIBREYOLO_EVAL_REPORTS_H_
