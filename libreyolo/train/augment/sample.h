// An image with its objects, and the changes that keep the two in step.
#ifndef LIBREYOLO_TRAIN_AUGMENT_SAMPLE_H_
#define LIBREYOLO_TRAIN_AUGMENT_SAMPLE_H_

#include <array>
#include <span>

#include "libreyolo/image/canvas.h"
#include "libreyolo/image/image.h"
#include "libreyolo/train/augment/move.h"
#include "libreyolo/train/batch.h"

namespace libreyolo::train {

struct TrainSample {
  Image image;
  Targets objects;
  PixelMap<int32_t> class_map;  // For semantic segmentation.
};

TrainSample Blank(ImageSize size, uint8_t grey);

// Scales by `factor`, antialiased.
TrainSample Scaled(const TrainSample& picture, double factor);

// Copies what fits of `part`, with its top left corner at (left, top). Boxes are cut to `whole`.
void Paste(const TrainSample& part, int left, int top, TrainSample& whole);

TrainSample Warped(const TrainSample& picture, const Affine& m, ImageSize size, uint8_t grey);

// Averages two pictures of one size, and keeps the objects of both.
void Blend(const TrainSample& other, TrainSample& picture);

// Keypoint i becomes what `flip_order[i]` was, so that a left hand stays a left hand.
void Mirror(std::span<const int> flip_order, TrainSample& picture);
void TurnUpsideDown(std::span<const int> flip_order, TrainSample& picture);

// `hue` is in turns; the others are in 0..255.
void ShiftHsv(float hue, float saturation, float value, Image& image);

// Each is a factor, and 1 changes nothing. Then channel i becomes what `channels[i]` was.
void AdjustColours(float brightness, float contrast, float saturation, std::array<int, 3> channels,
                   Image& image);

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_AUGMENT_SAMPLE_H_
