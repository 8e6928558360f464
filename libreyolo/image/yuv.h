// Frames as cameras and video decoders give them: a plane of brightness, and colour at half the
// size.
#ifndef LIBREYOLO_IMAGE_YUV_H_
#define LIBREYOLO_IMAGE_YUV_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

// Pixels that someone else owns.
struct YuvView {
  // For one buffer, whose planes follow each other. `row_bytes` is the first plane's, or 0 if rows
  // have no padding. NV12 interleaves U and V, and I420 has a plane for each.
  static YuvView Nv12(const uint8_t* data, int width, int height, ptrdiff_t row_bytes = 0);
  static YuvView I420(const uint8_t* data, int width, int height, ptrdiff_t row_bytes = 0);

  const uint8_t *y = nullptr, *u = nullptr, *v = nullptr;
  int width = 0, height = 0;
  ptrdiff_t y_row_bytes = 0, uv_row_bytes = 0;
  int uv_step = 1;          // From one U to the next: 2 if interleaved.
  bool bt709 = false;       // Otherwise BT.601, which OpenCV assumes too.
  bool full_range = false;  // Otherwise brightness runs from 16 to 235.
};

// Fails as ValidateImage does.
absl::StatusOr<Image> ToRgb(const YuvView& frame);

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_YUV_H_
