#include "libreyolo/image/yuv.h"

#include <algorithm>
#include <cmath>

#include "libreyolo/base/status.h"
#include "libreyolo/image/layout.h"

namespace libreyolo {
namespace {

ptrdiff_t HalfRoundedUp(ptrdiff_t length) { return (length + 1) / 2; }

}  // namespace

YuvView YuvView::Nv12(const uint8_t* data, int width, int height, ptrdiff_t row_bytes) {
  if (data == nullptr) return {.width = width, .height = height};
  const ptrdiff_t y_row = row_bytes != 0 ? row_bytes : width;
  const uint8_t* const u = data + y_row * height;
  return {data, u, u + 1, width, height, y_row, std::max(y_row, 2 * HalfRoundedUp(width)), 2};
}

YuvView YuvView::I420(const uint8_t* data, int width, int height, ptrdiff_t row_bytes) {
  if (data == nullptr) return {.width = width, .height = height};
  const ptrdiff_t y_row = row_bytes != 0 ? row_bytes : width, uv_row = HalfRoundedUp(y_row);
  const uint8_t* const u = data + y_row * height;
  return {data, u, u + uv_row * HalfRoundedUp(height), width, height, y_row, uv_row, 1};
}

absl::StatusOr<Image> ToRgb(const YuvView& frame) {
  LY_RETURN_IF_ERROR(CheckImageSize(frame.width, frame.height));
  if (!frame.y || !frame.u || !frame.v)
    return absl::InvalidArgumentError("a plane of the frame is null.");
  if (frame.uv_step < 1 || frame.y_row_bytes < frame.width ||
      frame.uv_row_bytes < frame.uv_step * HalfRoundedUp(frame.width))
    return absl::InvalidArgumentError(
        "the rows of a plane are shorter than the frame's width needs.");

  // The shares of red and blue in brightness define the rest. The factors have 16 binary places.
  const double red = frame.bt709 ? 0.2126 : 0.299, blue = frame.bt709 ? 0.0722 : 0.114,
               green = 1 - red - blue;
  const double colour_gain = frame.full_range ? 2 : 2 * 255.0 / 224;
  const auto fixed = [](double factor) { return static_cast<int>(std::lround(factor * 65536)); };
  const int gain = fixed(frame.full_range ? 1 : 255.0 / 219), black = frame.full_range ? 0 : 16;
  const int red_of_v = fixed(colour_gain * (1 - red)), blue_of_u = fixed(colour_gain * (1 - blue));
  const int green_of_v = fixed(colour_gain * (1 - red) * red / green),
            green_of_u = fixed(colour_gain * (1 - blue) * blue / green);

  Image image({frame.height, frame.width});
  for (int row = 0; row < frame.height; ++row) {
    const uint8_t* const y = frame.y + row * frame.y_row_bytes;
    uint8_t* out = image.row(row);
    for (int x = 0; x < frame.width; ++x) {
      const ptrdiff_t at = row / 2 * frame.uv_row_bytes + ptrdiff_t{x / 2} * frame.uv_step;
      const int u = frame.u[at] - 128, v = frame.v[at] - 128;
      const int grey = std::max(y[x] - black, 0) * gain + 32768;
      for (const int colour : {red_of_v * v, -green_of_u * u - green_of_v * v, blue_of_u * u})
        *out++ = static_cast<uint8_t>(std::clamp((grey + colour) >> 16, 0, 255));
    }
  }
  return image;
}

}  // namespace libreyolo
