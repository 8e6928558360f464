// What is known of the keypoints of a body.
#ifndef LIBREYOLO_TASKS_POSE_KEYPOINTS_H_
#define LIBREYOLO_TASKS_POSE_KEYPOINTS_H_

#include <span>
#include <utility>
#include <vector>

#include "libreyolo/base/results.h"

namespace libreyolo {

// How far annotators disagree about each: COCO's figures for 17, and equal ones for any other
// count.
std::vector<double> DefaultSigmas(size_t keypoints);

// COCO's object keypoint similarity, over the keypoints of `truth` that have a confidence, or all.
double Similarity(std::span<const Keypoint> found, std::span<const Keypoint> truth, double area,
                  std::span<const double> sigmas, bool all = false);

// The pairs of keypoints that a picture joins. Empty unless there are COCO's 17.
std::span<const std::pair<int, int>> Limbs(size_t keypoints);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_POSE_KEYPOINTS_H_
