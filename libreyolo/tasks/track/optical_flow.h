// Finding corners in a grey image (Shi and Tomasi), and following them to the next (Lucas and
// Kanade).
#ifndef LIBREYOLO_TASKS_TRACK_OPTICAL_FLOW_H_
#define LIBREYOLO_TASKS_TRACK_OPTICAL_FLOW_H_

#include <optional>
#include <vector>

#include "libreyolo/base/results.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

// A grey image and its halvings.
class Pyramid {
 public:
  // The first level has one pixel for each square of `shrink` by `shrink`. Requires a valid view.
  Pyramid(const ImageView& image, int shrink);

  ImageSize size() const { return levels_[0].size; }

  // The strongest ones, in pixels of the first level.
  std::vector<Point> Corners(int most) const;
  // Where the patch around `corner` lies in `next`, which must have the same size. Nothing if the
  // patch is too plain or leaves the image.
  std::optional<Point> Follow(Point corner, const Pyramid& next) const;

 private:
  std::vector<PixelMap<float>> levels_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_TRACK_OPTICAL_FLOW_H_
