// How a camera has panned, turned and zoomed from one frame to the next.
#ifndef LIBREYOLO_TASKS_TRACK_CAMERA_MOTION_H_
#define LIBREYOLO_TASKS_TRACK_CAMERA_MOTION_H_

#include <optional>

#include "libreyolo/image/image.h"
#include "libreyolo/tasks/track/filter.h"
#include "libreyolo/tasks/track/optical_flow.h"

namespace libreyolo {

class CameraMotion {
 public:
  explicit CameraMotion(int shrink) : shrink_(shrink) {}

  // Maps points of the last frame to this one, as most of its corners moved. That is the identity
  // for the first frame, after a change of size, and for a scene with too few corners.
  Affine To(const ImageView& frame);

 private:
  const int shrink_;
  std::optional<Pyramid> last_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TRACK_CAMERA_MOTION_H_
