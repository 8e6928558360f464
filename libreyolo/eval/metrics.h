// What validating a detector gives.
#ifndef LIBREYOLO_EVAL_METRICS_H_
#define LIBREYOLO_EVAL_METRICS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace libreyolo {

// Counted at an overlap of 0.5 and at the confidence that gives the best F1.
struct OperatingPoint {
  double confidence = 0;  // The lowest confidence that is kept.
  double precision = 0, recall = 0, f1 = 0;
};

struct ClassMetrics {
  int class_id = 0;
  std::string name;
  int64_t objects = 0;  // Labelled, without crowds.
  double ap50 = 0, ap50_95 = 0;
  OperatingPoint best;
  std::vector<double> precision_by_recall;  // At an overlap of 0.5, for recalls 0, 0.01, ... 1.
};

struct DetectionMetrics {
  // COCO's twelve statistics. As in pycocotools, one for which there is no object is -1.
  double map50_95 = -1, map50 = -1, map75 = -1, map_small = -1, map_medium = -1, map_large = -1;
  double ar1 = -1, ar10 = -1, ar100 = -1, ar_small = -1, ar_medium = -1, ar_large = -1;
  OperatingPoint best;                // Over the detections of all classes together.
  std::vector<ClassMetrics> classes;  // Those that have objects.
};

// Figures under Python LibreYOLO's names, such as "mIoU", without its prefix "metrics/".
using NamedMetrics = std::vector<std::pair<std::string, double>>;

}  // namespace libreyolo

#endif  // LIBREYOLO_EVAL_METRICS_H_
