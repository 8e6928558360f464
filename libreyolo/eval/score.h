// COCO's scoring of boxes.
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
};

// Of the union, or for a crowd of the detection.
double Overlap(const Box& box, const Label& label);

// `max_detections` holds for each image and class. Class ids must be below `names.size()`.
DetectionMetrics Score(std::span<const ScoredImage> images, std::span<const std::string> names,
                       int max_detections, ThreadPool& pool);

// In pycocotools' order, under the names of the command's JSON.
std::array<std::pair<std::string_view, double>, 12> CocoStatistics(const DetectionMetrics& metrics);

}  // namespace libreyolo

#endif  // LIBREYOLO_EVAL_SCORE_H_
