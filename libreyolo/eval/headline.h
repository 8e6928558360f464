// The one metric that sums up each task's accuracy.
#ifndef LIBREYOLO_EVAL_HEADLINE_H_
#define LIBREYOLO_EVAL_HEADLINE_H_

#include <string_view>

#include "libreyolo/checkpoint/task_names.h"

namespace libreyolo {

inline constexpr std::string_view kBoxMetric = "mAP50-95";

// A name in Validation::named, or kBoxMetric. Higher is better. Empty if the task has no labels.
inline std::string_view HeadlineMetric(TaskId task) {
  using enum TaskId;
  switch (task) {
    case kDetect:
      return kBoxMetric;
    case kSegment:
      return "mAP50-95(M)";
    case kPose:
      return "keypoints_mAP50-95";
    case kObb:
      return "mAP50-95(OBB)";
    case kClassify:
      return "accuracy_top1";
    case kSemantic:
      return "mIoU";
    case kPanoptic:
      return "PQ";
    case kPoint:
      return "f1";
    case kDepth:
      return "delta1";
    case kNormal:
      return "within_11_25";  // In percent.
    case kEdge:
      return "ODS";
    case kRestore:
      return "PSNR";
    case kMatte:
      return "Smeasure";
    case kOcr:
      return "e2e_f1";
    case kGaze:
    case kEmbed:
    case kMesh:
    case kUnsupported:
      break;
  }
  return "";
}

}  // namespace libreyolo

#endif  // LIBREYOLO_EVAL_HEADLINE_H_
