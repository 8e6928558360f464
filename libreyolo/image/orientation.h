// EXIF orientation: how stored pixels must be turned and mirrored to be shown.
#ifndef LIBREYOLO_IMAGE_ORIENTATION_H_
#define LIBREYOLO_IMAGE_ORIENTATION_H_

#include <string_view>

#include "libreyolo/image/image.h"

namespace libreyolo {

// The values of the EXIF tag, named for what has to be done.
enum class Orientation {
  kKeep = 1,
  kMirror,
  kHalfTurn,
  kFlip,
  kTranspose,
  kTurnClockwise,
  kTransverse,
  kTurnAnticlockwise,
};

// Like viewers, treats a missing or damaged tag as kKeep.
Orientation OrientationFromTag(int64_t value);
Orientation OrientationFromExif(std::string_view exif);

Image Upright(Image stored, Orientation orientation);

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_ORIENTATION_H_
