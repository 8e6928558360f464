// Where the pixels of a view lie.
#ifndef LIBREYOLO_IMAGE_LAYOUT_H_
#define LIBREYOLO_IMAGE_LAYOUT_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

struct PixelLayout {
  int bytes = 0;             // 0 for a value that names no format.
  std::array<int, 3> rgb{};  // The byte that holds each channel.
};

PixelLayout LayoutOf(PixelFormat format);

// `view.row_bytes`, or what 0 stands for.
ptrdiff_t RowBytes(const ImageView& view);

// Requires a rectangle inside `view`.
ImageView Crop(const ImageView& view, int left, int top, ImageSize size);

// Refuses an image with no pixels, or with more than image.h allows.
absl::Status CheckImageSize(int64_t width, int64_t height);

// While it lives, CheckImageSize allows no more than `pixels` on this thread.
class ScopedPixelLimit {
 public:
  explicit ScopedPixelLimit(int64_t pixels);
  ScopedPixelLimit(const ScopedPixelLimit&) = delete;
  ~ScopedPixelLimit();

 private:
  const int64_t outer_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_LAYOUT_H_
