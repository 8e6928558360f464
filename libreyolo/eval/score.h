// COCO's scoring.
#ifndef LIBREYOLO_EVAL_SCORE_H_
#define LIBREYOLO_EVAL_SCORE_H_

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libreyolo/base/thread_pool.h"
#include "libreyolo/data/dataset.h"
#include "libreyolo/eval/metrics.h"

namespace libreyolo {

struct ScoredImage {
  const Sample* sample = nullptr;
  std::vector<Label> labels;  // In pixels.
  std::vector<Detection> detections;
  // For Matching other than kBoxes.
  std::vector<double> overlaps;      // [detections][labels]
  std::vector<double> areas;         // The area of each detection.
  std::vector<std::string> members;  // For each, further JSON for the predictions file, if any.
};

enum class Matching {
  kBoxes,
  kMasks,
  kKeypoints,  // A label without any is ignored.
  kRotated,    // A detection can only take the label that it overlaps most.
};

// Intersection over union. For a crowd label, it is intersection over the detection's area.
double Overlap(const Box& box, const Label& label);

// `max_detections` holds for each image and class. Class ids must be below `names.size()`.
DetectionMetrics Score(std::span<const ScoredImage> images, std::span<const std::string> names,
                       int max_detections, ThreadPool& pool, Matching matching = Matching::kBoxes);

// In pycocotools' order, under the names of the command's JSON.
std::array<std::pair<std::string_view, double>, 12> CocoStatistics(const DetectionMetrics& metrics);

}  // namespace libreyolo

#endif  // LIBREYOLO_EVAL_SCORE_H_
