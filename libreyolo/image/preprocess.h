// Turning an image into a network's input.
#ifndef LIBREYOLO_IMAGE_PREPROCESS_H_
#define LIBREYOLO_IMAGE_PREPROCESS_H_

#include <optional>
#include "kernels/resize/resize.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

using kernels::ResizeFilter;

// How an image meets an input of another shape. The first two keep its proportions, and pad.
enum class Fit { kTopLeft, kCentre, kStretch };

enum class ChannelOrder { kRgb, kBgr };

// What a family was trained with.
struct Preprocessing {
  ResizeFilter filter = ResizeFilter::kPillowBilinear;
  Fit fit = Fit::kTopLeft;
  ChannelOrder channel_order = ChannelOrder::kRgb;
  float divisor = 1;            // 255 for inputs in 0..1.
  bool resizes_floats = false;  // Does not round to 8 bits.
  bool imagenet = false;        // Subtracts ImageNet's mean colour and divides by its deviation.
  bool around_zero = false;     // Takes 0..1 to -1..1 instead.
  bool rounds = false;          // The sides of a fitted image, which are otherwise truncated.
  int longest = 0;              // If not 0, a fitted image's sides are at most this.
  float pad = 114;
};

// What is left of it for a network that takes RGB from 0 to 255, and does the rest itself.
inline Preprocessing OutsideOfGraph(Preprocessing preprocessing) {
  preprocessing.channel_order = ChannelOrder::kRgb;
  preprocessing.divisor = 1;
  preprocessing.imagenet = preprocessing.around_zero = false;
  return preprocessing;
}

// Where the image lies in the input: input x = image x * scale_x + left, and y alike.
struct Placement {
  float scale_x = 1;
  float scale_y = 1;
  int left = 0;
  int top = 0;
};

inline constexpr float kImageNetMeans[] = {0.485f, 0.456f, 0.406f},
                       kImageNetDeviations[] = {0.229f, 0.224f, 0.225f};

// Where an image goes, and its size there.
struct Fitted {
  Placement placement;
  ImageSize size;
};
Fitted FitImage(ImageSize image, const Preprocessing& preprocessing, ImageSize input);

kernels::ResizeSource SourceOf(const ImageView& image, ChannelOrder order);

// Applies `imagenet` or `around_zero` to an input in 0..1.
void Standardize(const Preprocessing& preprocessing, ImageSize input, float* values,
                 ThreadPool& pool);

// Fills `channels_last_output`, which is [input.height][input.width][3].
// Requires an image that passes ValidateImage. Allocates nothing once warm.
Placement Preprocess(const ImageView& image, const Preprocessing& preprocessing, ImageSize input,
                     float* channels_last_output, ThreadPool& pool);

// Puts an image that has its size already at `placement`, in 0..1 and standardized. Around it is
// `pad`, from 0 to 255, or else the mean colour.
void PlaceImage(const ImageView& image, const Placement& placement, bool imagenet,
                std::optional<float> pad, ImageSize input, float* channels_last_output,
                ThreadPool& pool);

// The size whose shorter side is `shorter`, unless the longer would then pass `longest`.
ImageSize BoundedSize(ImageSize image, int shorter, int longest);

}  // namespace libreyolo

#endif  // LIBREYOLO_IMAGE_PREPROCESS_H_
