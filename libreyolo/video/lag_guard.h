// Keeps the delay of a live source from growing when its frames cannot all be decoded in time.
#ifndef LIBREYOLO_VIDEO_LAG_GUARD_H_
#define LIBREYOLO_VIDEO_LAG_GUARD_H_

#include <algorithm>
#include <limits>

namespace libreyolo {

class LagGuard {
 public:
  // Whether to leave a packet undecoded. `lag` is its time of arrival less its own time, in
  // seconds.
  bool Skips(double lag, bool is_key_frame) {
    usual_lag_ = std::min(usual_lag_, lag);
    if (is_key_frame) {
      // If skipping has not gained time, the source itself is late, and nothing more can be done.
      if (skipping_ && lag > lag_at_first_skip_ - kLeastGain) usual_lag_ = lag;
      skipping_ = false;
    } else if (!skipping_ && lag - usual_lag_ > kMostDelay) {
      skipping_ = true;  // Until a key frame, since each frame needs the one before.
      lag_at_first_skip_ = lag;
    }
    return skipping_;
  }

 private:
  static constexpr double kMostDelay = 1, kLeastGain = 0.01;

  double usual_lag_ = std::numeric_limits<double>::infinity();
  double lag_at_first_skip_ = 0;
  bool skipping_ = false;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_VIDEO_LAG_GUARD_H_
