// Where a tracked box is expected next, by the filter of each tracker.
#ifndef LIBREYOLO_TASKS_TRACK_MOTION_H_
#define LIBREYOLO_TASKS_TRACK_MOTION_H_

#include "libreyolo/base/results.h"
#include "libreyolo/tasks/track/filter.h"

namespace libreyolo {

// The three differ in how they describe a box's shape, and in their noises.
enum class MotionKind {
  kAspectAndHeight,  // ByteTrack
  kWidthAndHeight,   // BoT-SORT
  kAreaAndAspect,    // OC-SORT
};

Point CentreOf(const Box& box);

class BoxMotion {
 public:
  BoxMotion(MotionKind kind, const Box& first);

  // Moves on by one frame.
  void Predict();
  void Correct(const Box& seen);
  void FollowCamera(const Affine& motion) { centre_.Warp(motion); }
  // Keeps a box that is out of sight from growing or shrinking for ever.
  void HoldSize();

  Box box() const;

 private:
  void KeepPositive();

  MotionKind kind_;
  PairFilter centre_, shape_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TRACK_MOTION_H_
