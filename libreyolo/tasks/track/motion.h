// Where a tracked box is expected next: a Kalman filter with constant velocity.
#ifndef LIBREYOLO_TASKS_TRACK_MOTION_H_
#define LIBREYOLO_TASKS_TRACK_MOTION_H_

#include <array>

#include "libreyolo/base/results.h"

namespace libreyolo {

// ByteTrack's filter follows the centre, the aspect ratio and the height. Nothing couples those
// four, so its 8x8 matrices fall apart into four filters of a value and its speed.
class BoxMotion {
 public:
  explicit BoxMotion(const Box& first);

  // Moves on by one frame.
  void Predict();
  void Correct(const Box& seen);
  // Keeps a box that is out of sight from growing or shrinking for ever.
  void HoldHeight() { axes_[kHeight].speed = 0; }

  Box box() const;

 private:
  enum { kX, kY, kAspect, kHeight, kAxes };

  struct Axis {
    double value = 0, speed = 0;
    double value_variance = 0, covariance = 0, speed_variance = 0;
  };

  std::array<Axis, kAxes> axes_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TRACK_MOTION_H_
