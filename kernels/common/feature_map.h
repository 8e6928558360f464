#ifndef KERNELS_COMMON_FEATURE_MAP_H_
#define KERNELS_COMMON_FEATURE_MAP_H_

#include <cstddef>
#include <cstdint>

#include "kernels/common/storage.h"
#include "libreyolo/base/view.h"

namespace libreyolo::kernels {

// A batch of channels-last images. Pixels may lie further apart than their channels need, so a
// range of another map's channels is a map too. Strides count elements.
struct FeatureMap {
  float* data = nullptr;
  int batch = 0, height = 0, width = 0, channels = 0;
  int64_t pixel_stride = 0, image_stride = 0;
  // A kernel is given other than floats only if its slot or its class says that it takes them.
  Storage storage = Storage::kFloat;
  ByteCoding coding;  // For Storage::kByte.

  // Whether a [batch, channels, height, width] layout is a feature map. So are tokens, [batch,
  // tokens, channels], as one row of pixels.
  static bool Fits(const Layout& layout) {
    const Shape &shape = layout.shape, &strides = layout.strides;
    if (layout.rank() == 3) return shape[2] == 1 || strides[2] == 1;
    return layout.rank() == 4 && (shape[1] == 1 || strides[1] == 1) &&
           (shape[2] == 1 || shape[3] == 1 || strides[2] == shape[3] * strides[3]);
  }

  // Requires Fits(view.layout).
  static FeatureMap Of(const View& view) {
    const Shape &shape = view.layout.shape, &strides = view.layout.strides;
    if (shape.size() == 3) {
      return {view.data(),
              static_cast<int>(shape[0]),
              1,
              static_cast<int>(shape[1]),
              static_cast<int>(shape[2]),
              strides[1],
              strides[0]};
    }
    return {.data = view.data(),
            .batch = static_cast<int>(shape[0]),
            .height = static_cast<int>(shape[2]),
            .width = static_cast<int>(shape[3]),
            .channels = static_cast<int>(shape[1]),
            .pixel_stride = shape[3] == 1 ? strides[2] : strides[3],
            .image_stride = strides[0]};
  }

  int pixels() const { return height * width; }
  // `index` counts pixels row by row. This is for floats, and Bytes for any storage.
  float* Pixel(int image, int64_t index) const {
    return data + image * image_stride + index * pixel_stride;
  }
  float* Pixel(int image, int y, int x) const { return Pixel(image, int64_t{y} * width + x); }
  std::byte* Bytes(int image, int64_t index) const {
    return reinterpret_cast<std::byte*>(data) +
           (image * image_stride + index * pixel_stride) * SizeOf(storage);
  }
  int64_t pixel_bytes() const { return pixel_stride * SizeOf(storage); }
  bool Contains(int y, int x) const { return y >= 0 && y < height && x >= 0 && x < width; }
};

}  // namespace libreyolo::kernels

#endif  // KERNELS_COMMON_FEATURE_MAP_H_
