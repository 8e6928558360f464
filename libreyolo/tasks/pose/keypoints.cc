#include "libreyolo/tasks/pose/keypoints.h"

#include <cmath>
#include <span>
#include <utility>
#include <vector>

namespace libreyolo {

std::vector<double> DefaultSigmas(size_t keypoints) {
  if (keypoints != 17) return std::vector(keypoints, 1 / static_cast<double>(keypoints));
  return {.026, .025, .025, .035, .035, .079, .079, .072, .072,
          .062, .062, .107, .107, .087, .087, .089, .089};
}

double Similarity(std::span<const Keypoint> found, std::span<const Keypoint> truth, double area,
                  std::span<const double> sigmas, bool all) {
  double sum = 0, count = 0;
  for (size_t i = 0; i < truth.size(); ++i) {
    if (!all && truth[i].confidence <= 0) continue;
    const double distance =
        std::hypot(double{found[i].x} - truth[i].x, double{found[i].y} - truth[i].y) /
        (2 * sigmas[i]);
    sum += std::exp(-distance * distance / (area + 0x1p-52) / 2);
    ++count;
  }
  return count > 0 ? sum / count : 0;
}

std::span<const std::pair<int, int>> Limbs(size_t keypoints) {
  static constexpr std::pair<int, int> kBody[] = {
      {0, 1}, {0, 2},  {1, 3},  {2, 4},  {3, 5},   {4, 6},   {5, 6},   {5, 7},   {7, 9},
      {6, 8}, {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};
  return std::span(kBody).first(keypoints == 17 ? std::size(kBody) : 0);
}

}  // namespace libreyolo
