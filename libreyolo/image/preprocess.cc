#include "libreyolo/image/preprocess.h"

#include <algorithm>
#include <cmath>

#include "kernels/builtin.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/image/resample.h"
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

}  // namespace

void Standardize(const Preprocessing& preprocessing, ImageSize input, float* values,
                 ThreadPool& pool) {
  if (!preprocessing.imagenet && !preprocessing.around_zero) return;
  static constexpr float kHalves[] = {0.5f, 0.5f, 0.5f};
  const float *means = preprocessing.imagenet ? kImageNetMeans : kHalves,
              *deviations = preprocessing.imagenet ? kImageNetDeviations : kHalves;
  pool.ParallelFor(input.height, [&](int64_t y) {
    float* const row = values + y * 3 * input.width;
    for (int x = 0; x < input.width; ++x) {
      for (int c = 0; c < 3; ++c) row[3 * x + c] = (row[3 * x + c] - means[c]) / deviations[c];
    }
  });
}

Fitted FitImage(ImageSize image, const Preprocessing& preprocessing, ImageSize input) {
  const Fit fit = preprocessing.fit;
  const auto room = [&](int side) -> double {
    return preprocessing.longest > 0 ? std::min(side, preprocessing.longest) : side;
  };
  double scale_x = room(input.width) / image.width, scale_y = room(input.height) / image.height;
  ImageSize inner = input;
  if (fit != Fit::kStretch) {
    scale_x = scale_y = std::min(scale_x, scale_y);
    // As in Python, even where truncating leaves the longer side one pixel short.
    const auto scaled = [&](int side) {
      return std::max(
          static_cast<int>(preprocessing.rounds ? std::nearbyint(side * scale_x) : side * scale_x),
          1);
    };
    inner = {scaled(image.height), scaled(image.width)};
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
  const auto [placement, inner] = FitImage(image.size(), preprocessing, input);
  const ptrdiff_t row_floats = 3 * input.width;
  const kernels::ResizeArgs resize = {
      preprocessing.filter,
      SourceOf(image, preprocessing.channel_order),
      {channels_last_output + placement.top * row_floats + 3 * placement.left, inner.width,
       inner.height, row_floats, preprocessing.divisor}};
  kernels::RegisterBuiltinKernels();
  if (preprocessing.resizes_floats && preprocessing.filter == ResizeFilter::kPillowBilinear) {
    Resample(image, SmoothTaps(image.height, inner.height, false),
             SmoothTaps(image.width, inner.width, false), pool,
             [&](int64_t y, std::span<const float> row) {
               std::ranges::transform(row, resize.target.data + y * row_floats,
                                      [&](float value) { return value / preprocessing.divisor; });
             });
  } else if (preprocessing.resizes_floats) {
    ResizeFloats(resize.source, resize.target, pool);
  } else {
    kernels::ResizeSlot().Resolve(resize)->run(resize, pool);
  }
  Pad(input, inner, placement, preprocessing.pad / preprocessing.divisor, channels_last_output,
      pool);
  Standardize(preprocessing, input, channels_last_output, pool);
  return placement;
}

void PlaceImage(const ImageView& image, const Placement& placement, bool imagenet,
                std::optional<float> pad, ImageSize input, float* channels_last_output,
                ThreadPool& pool) {
  const PixelLayout layout = LayoutOf(image.format);
  pool.ParallelFor(input.height, [&](int64_t y) {
    float* to = channels_last_output + y * 3 * input.width;
    const int64_t row = y - placement.top;
    for (int64_t column = -placement.left; column < input.width - placement.left; ++column) {
      const bool inside = row >= 0 && row < image.height && column >= 0 && column < image.width;
      for (int c = 0; c < 3; ++c) {
        const float share =
            inside
                ? image.data[row * RowBytes(image) + column * layout.bytes + layout.rgb[c]] / 255.0f
            : pad ? *pad / 255
                  : kImageNetMeans[c];
        *to++ = imagenet ? (share - kImageNetMeans[c]) / kImageNetDeviations[c] : share;
      }
    }
  });
}

// With the roundings of transformers.
ImageSize BoundedSize(ImageSize image, int shorter, int longest) {
  const auto [low, high] = std::minmax(image.height, image.width);
  const double exact = 1.0 * high / low * shorter > longest ? 1.0 * longest * low / high : shorter;
  const int first = std::max(static_cast<int>(std::nearbyint(exact)), 1),
            second = std::max(static_cast<int>(exact * high / low), 1);
  if (first == low && high <= longest) return image;
  return image.width < image.height ? ImageSize{second, first} : ImageSize{first, second};
}

}  // namespace libreyolo
