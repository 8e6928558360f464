// Separable resampling on the host, in the manner of Pillow, OpenCV or PyTorch.
#ifndef LIBREYOLO_IMAGE_RESAMPLE_H_
#define LIBREYOLO_IMAGE_RESAMPLE_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/view.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

// For each output along one side, `count` inputs and their weights.
struct Taps {
  int count = 0;
  std::vector<int> sources;
  std::vector<double> weights;

  int outputs() const { return static_cast<int>(sources.size()) / count; }
  Taps Window(int first, int length) const;
};

Taps LinearTaps(int inputs, int outputs, bool align_corners = false);
// OpenCV's and PyTorch's. Outputs are `step` inputs apart, or else spread over all.
Taps CubicTaps(int inputs, int outputs, double step = 0);
// The weight of an input at this distance. `a` is -0.75 for that filter, and -0.5 for Pillow's.
double CubicWeight(double distance, double a);
// The weights of that filter's four taps, `share` of the way from the second to the third.
std::array<double, 4> CubicWeights(double share);
// Pillow's, and PyTorch's with antialiasing, which widen as they shrink.
Taps SmoothTaps(int inputs, int outputs, bool cubic);
// One after the other.
Taps Chained(const Taps& first, const Taps& second);

// Hands each row of the result, [width][channels], to `take` on some thread of the pool.
using RowTaker = absl::FunctionRef<void(int64_t y, std::span<const float> row)>;
// `map` is [1, channels, height, width].
void Resample(const View& map, const Taps& down, const Taps& across, ThreadPool& pool,
              RowTaker take);
// Gives RGB in 0..255, not rounded.
void Resample(const ImageView& image, const Taps& down, const Taps& across, ThreadPool& pool,
              RowTaker take);

// The part at `left` and `top` of what Pillow gives when it resizes to `whole`.
Image PillowCrop(const ImageView& image, ImageSize whole, bool cubic, int left, int top,
                 ImageSize part);

// As torchvision resizes bytes: bilinear, with antialiasing.
Image TorchResized(const ImageView& image, ImageSize size);
// As OpenCV's INTER_AREA.
Image AreaShrunk(const ImageView& image, ImageSize size, ThreadPool& pool);

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_RESAMPLE_H_
