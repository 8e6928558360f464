#include "libreyolo/image/layout.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace libreyolo {
namespace {

thread_local int64_t pixel_limit = kMaxImagePixels;

}  // namespace

ScopedPixelLimit::ScopedPixelLimit(int64_t pixels) : outer_(pixel_limit) {
  pixel_limit = std::min(pixel_limit, pixels);
}

ScopedPixelLimit::~ScopedPixelLimit() { pixel_limit = outer_; }

PixelLayout LayoutOf(PixelFormat format) {
  switch (format) {
    case PixelFormat::kRgb:
      return {3, {0, 1, 2}};
    case PixelFormat::kBgr:
      return {3, {2, 1, 0}};
    case PixelFormat::kGrey:
      return {1, {0, 0, 0}};
    case PixelFormat::kGreyAlpha:
      return {2, {0, 0, 0}};
    case PixelFormat::kRgba:
      return {4, {0, 1, 2}};
    case PixelFormat::kBgra:
      return {4, {2, 1, 0}};
  }
  return {};
}

ptrdiff_t RowBytes(const ImageView& view) {
  return view.row_bytes != 0 ? view.row_bytes : ptrdiff_t{view.width} * LayoutOf(view.format).bytes;
}

ImageView Crop(const ImageView& view, int left, int top, ImageSize size) {
  return {view.data + top * RowBytes(view) + left * LayoutOf(view.format).bytes, size.width,
          size.height, view.format, RowBytes(view)};
}

absl::Status CheckImageSize(int64_t width, int64_t height) {
  if (width <= 0 || height <= 0) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the image is empty: its size is %dx%d.", width, height));
  }
  if (width > kMaxImageSide || height > kMaxImageSide || width * height > pixel_limit) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "the image is too large: it has %dx%d pixels, and the limits are %d in all and %d a side. "
        "Shrink it or cut it into parts.",
        width, height, pixel_limit, kMaxImageSide));
  }
  return absl::OkStatus();
}

}  // namespace libreyolo
