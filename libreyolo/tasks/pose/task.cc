#include "libreyolo/tasks/pose/task.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/base/stopwatch.h"
#include "libreyolo/tasks/pose/keypoints.h"

namespace libreyolo {
namespace {

constexpr float kLeastShownKeypoint = 0.25f;

std::vector<Field> KeypointFields(const Results& results) {
  std::vector<Keypoint> all;
  for (const std::vector<Keypoint>& body : results.keypoints)
    all.insert(all.end(), body.begin(), body.end());
  const int64_t count = std::ssize(results.keypoints);
  return {ArrayField("keypoints", DType::kFloat32, {count, count ? std::ssize(all) / count : 0, 3},
                     all)};
}

void DrawSkeleton(const std::vector<Keypoint>& joints, Painter& painter) {
  for (const auto& [from, to] : Limbs(joints.size())) {
    if (std::min(joints[from].confidence, joints[to].confidence) < kLeastShownKeypoint) continue;
    painter.Line({joints[from].x, joints[from].y}, {joints[to].x, joints[to].y}, PaletteColour(to));
  }
  for (int i = 0; i < std::ssize(joints); ++i) {
    if (joints[i].confidence >= kLeastShownKeypoint)
      painter.Dot({joints[i].x, joints[i].y}, PaletteColour(i));
  }
}

void DrawPoses(const Results& results, Painter& painter) {
  for (size_t i = results.keypoints.size(); i-- > 0;) DrawSkeleton(results.keypoints[i], painter);
  painter.Boxes();
}

// A heatmap's peak can jump to a near tie far away, so the shift is the median keypoint's. Any one
// keypoint still lowers the object keypoint similarity (OKS).
DetailMatch MatchKeypoints(const std::vector<Keypoint>& want, const std::vector<Keypoint>& got,
                           const Box& box) {
  if (want.size() != got.size()) return {0, {.content = 1}};
  if (want.empty()) return {};
  std::vector<double> shifts;
  double score_change = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    shifts.push_back(std::hypot(want[i].x - got[i].x, want[i].y - got[i].y));
    score_change = std::max<double>(score_change, std::abs(want[i].confidence - got[i].confidence));
  }
  const double area = std::max(std::abs(box.width() * box.height()), 32.0f * 32.0f);
  const double oks = Similarity(got, want, area, DefaultSigmas(want.size()), /*all=*/true);
  return {oks, {Median(shifts), score_change, 1 - oks}};
}

absl::StatusOr<Distance> PoseDistance(const Results& want, const Results& got) {
  return ObjectDistance(
      want.detections, got.detections, want.original_size, [&](size_t w, size_t g) {
        return MatchKeypoints(want.keypoints[w], got.keypoints[g], want.detections[w].box);
      });
}

}  // namespace

const Task kPoseTask = {TaskId::kPose,
                        KeypointFields,
                        DrawPoses,
                        PoseDistance,
                        "overlap of keypoints, boxes and scores",
                        0.9};

}  // namespace libreyolo
