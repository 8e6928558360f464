// Seeded labels and detections, for comparing the scoring with pycocotools.
#ifndef LIBREYOLO_EVAL_RANDOM_SET_H_
#define LIBREYOLO_EVAL_RANDOM_SET_H_

#include <filesystem>
#include <string>
#include <vector>

#include "libreyolo/eval/score.h"

namespace libreyolo {

// Has crowds, tied scores and overlaps, areas on the limits, and images and classes without
// objects.
struct RandomSet {
  RandomSet(unsigned seed, int image_count, int class_count, int detections_per_image);

  // Writes truth.json and predictions.json.
  void Write(const std::filesystem::path& folder) const;

  std::vector<std::string> names;
  std::vector<Sample> samples;
  std::vector<ScoredImage> images;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_EVAL_RANDOM_SET_H_
