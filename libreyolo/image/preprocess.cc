#include "libreyolo/image/preprocess.h"

#include <algorithm>

#include "kernels/builtin.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/image/resize_floats.h"

namespace libreyolo {
namespace {

// Fills what lies outside the rectangle of size `inner` at `placement`.
void Pad(ImageSize input, ImageSize inner, const Placement& placement, float grey, float* output,
         ThreadPool& pool) {
  if (inner == input) return;
  const int row_floats = 3 * input.width;
  pool.ParallelFor(input.height, [&](int64_t y) {
    float* const row = output + y * row_floats;
    const bool crosses_image = y >= placement.top && y < placement.top + inner.height;
    std::fill(row, row + 3 * placement.left, grey);
    std::fill(row + 3 * (placement.left + (crosses_image ? inner.width : 0)), row + row_floats,
              grey);
  });
}

void Standardize(ImageSize input, float* output, ThreadPool& pool) {
  pool.ParallelFor(input.height, [&](int64_t y) {
    float* const row = output + y * 3 * input.width;
    for (int x = 0; x < input.width; ++x) {
      for (int c = 0; c < 3; ++c)
        row[3 * x + c] = (row[3 * x + c] - kImageNetMeans[c]) / kImageNetDeviations[c];
    }
  });
}

}  // namespace

Fitted FitImage(ImageSize image, Fit fit, ImageSize input) {
  double scale_x = static_cast<double>(input.width) / image.width;
  double scale_y = static_cast<double>(input.height) / image.height;
  ImageSize inner = input;
  if (fit != Fit::kStretch) {
    scale_x = scale_y = std::min(scale_x, scale_y);
    // Truncated, as in Python, even where that leaves the longer side one pixel short.
    inner = {.height = std::max(static_cast<int>(image.height * scale_y), 1),
             .width = std::max(static_cast<int>(image.width * scale_x), 1)};
  }
  Placement placement = {static_cast<float>(scale_x), static_cast<float>(scale_y)};
  if (fit == Fit::kCentre) {
    placement.left = (input.width - inner.width) / 2;
    placement.top = (input.height - inner.height) / 2;
  }

  return {placement, inner};
}

kernels::ResizeSource SourceOf(const ImageView& image, ChannelOrder order) {
  PixelLayout layout = LayoutOf(image.format);
  if (order == ChannelOrder::kBgr) std::ranges::reverse(layout.rgb);
  return {image.data, image.width, image.height, RowBytes(image), layout.bytes, layout.rgb};
}

Placement Preprocess(const ImageView& image, const Preprocessing& preprocessing, ImageSize input,
                     float* channels_last_output, ThreadPool& pool) {
  const auto [placement, inner] = FitImage(image.size(), preprocessing.fit, input);
  const ptrdiff_t row_floats = 3 * input.width;
  const kernels::ResizeArgs resize = {
      preprocessing.filter,
      SourceOf(image, preprocessing.channel_order),
      {channels_last_output + placement.top * row_floats + 3 * placement.left, inner.width,
       inner.height, row_floats, preprocessing.divisor}};
  kernels::RegisterBuiltinKernels();
  if (preprocessing.resizes_floats) {
    ResizeFloats(resize.source, resize.target, pool);
  } else {
    kernels::ResizeSlot().Resolve(resize)->run(resize, pool);
  }
  Pad(input, inner, placement, kPadGrey / preprocessing.divisor, channels_last_output, pool);
  if (preprocessing.imagenet) Standardize(input, channels_last_output, pool);
  return placement;
}

}  // namespace libreyolo
