// A Kalman filter with constant velocity, for two values that may be correlated.
#ifndef LIBREYOLO_TASKS_TRACK_FILTER_H_
#define LIBREYOLO_TASKS_TRACK_FILTER_H_

#include "libreyolo/base/results.h"

namespace libreyolo {

struct Matrix2 {
  double xx = 0, xy = 0, yx = 0, yy = 0;
};

// Maps a point to `linear` times it, plus `shift`.
struct Affine {
  Matrix2 linear = {1, 0, 0, 1};
  Point shift;

  Point operator()(Point point) const;
};

// In the trackers' filters, nothing couples a box's centre with its shape. So each is two of these.
// All noises are variances.
class PairFilter {
 public:
  PairFilter(Point first, Point value_noise, Point speed_noise);

  // Moves on by one frame.
  void Predict(Point value_noise, Point speed_noise);
  void Correct(Point seen, Point noise);
  // For a position, when the camera has moved.
  void Warp(const Affine& motion);

  Point value, speed;

 private:
  Matrix2 of_values_, of_speeds_;  // Covariances.
  Matrix2 mixed_;                  // Values by rows, and speeds by columns.
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TRACK_FILTER_H_
