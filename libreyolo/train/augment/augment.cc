#include "libreyolo/train/augment/augment.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "libreyolo/tasks/detect/nms.h"

namespace libreyolo::train {
namespace {

constexpr uint8_t kGrey = 114;
constexpr float kDegree = std::numbers::pi_v<float> / 180;

TrainSample Fitted(const TrainSample& picture, ImageSize size, double zoom = 1) {
  return Scaled(picture, zoom * std::min(1.0 * size.height / picture.image.height(),
                                         1.0 * size.width / picture.image.width()));
}

// Four pictures meet at a random point of a canvas twice the size, which is then warped.
TrainSample Mosaic(const Augmentation& how, const TrainSample& first,
                   absl::FunctionRef<TrainSample()> another, Random& random) {
  const TrainSettings& s = how.settings;
  const auto [height, width] = s.imgsz;
  TrainSample canvas = Blank({2 * height, 2 * width}, kGrey);
  const int x = width / 2 + random.Below(width), y = height / 2 + random.Below(height);
  for (int corner = 0; corner < 4; ++corner) {
    const TrainSample part = corner == 0 ? Fitted(first, s.imgsz) : Fitted(another(), s.imgsz);
    Paste(part, corner % 2 ? x : x - part.image.width(), corner / 2 ? y : y - part.image.height(),
          canvas);
  }
  const float angle = random.Within(s.degrees) * kDegree, scale = random.Between(s.mosaic_scale);
  const float along = scale * std::cos(angle), across = scale * std::sin(angle);
  const float shear_x = std::tan(random.Within(s.shear) * kDegree),
              shear_y = std::tan(random.Within(s.shear) * kDegree);
  return Warped(
      canvas,
      {along - shear_y * across, across + shear_y * along, random.Within(s.translate * width),
       shear_x * along - across, along + shear_x * across, random.Within(s.translate * height)},
      s.imgsz, kGrey);
}

void MixUp(const Augmentation& how, const TrainSample& other, Random& random,
           TrainSample& picture) {
  const ImageSize size = picture.image.size();
  TrainSample part = Fitted(other, size, random.Between(0.5f, 1.5f)), layer = Blank(size, kGrey);
  if (random.Chance(0.5) && how.flip_order) Mirror(*how.flip_order, part);
  const int left = random.Below(std::max(part.image.width() - size.width, 0) + 1);
  const int top = random.Below(std::max(part.image.height() - size.height, 0) + 1);
  Paste(part, -left, -top, layer);
  Blend(layer, picture);
}

void DistortColours(Random& random, Image& image) {
  const auto perhaps = [&](double reach) { return random.Chance(0.5) ? random.Within(reach) : 0; };
  const float brightness = 1 + perhaps(0.125), contrast = 1 + perhaps(0.5),
              saturation = 1 + perhaps(0.5);
  std::array<int, 3> channels = {0, 1, 2};
  if (random.Chance(0.5)) random.Shuffle(channels);
  ShiftHsv(perhaps(0.05), 0, 0, image);
  AdjustColours(brightness, contrast, saturation, channels, image);
}

bool HoldsCentre(const Box& window, const Box& box) {
  const float x = (box.x1 + box.x2) / 2, y = (box.y1 + box.y2) / 2;
  return x > window.x1 && x < window.x2 && y > window.y1 && y < window.y2;
}

// A window `wide` by `tall` times `anchor`, which lies inside it or around it.
Box Placed(const Box& anchor, float wide, float tall, Random& random) {
  const float x = anchor.x1 + random.Unit() * (1 - wide) * anchor.width(),
              y = anchor.y1 + random.Unit() * (1 - tall) * anchor.height();
  return {x, y, x + wide * anchor.width(), y + tall * anchor.height()};
}

// Draws a least overlap, and tries for a window that has so much with an object, until one does.
Box CropWindow(const Box& view, const Targets& objects, Random& random) {
  constexpr float kOverlaps[] = {0, 0.1f, 0.3f, 0.5f, 0.7f, 0.9f, 1};
  for (float overlap; (overlap = kOverlaps[random.Below(std::ssize(kOverlaps))]) < 1;) {
    for (int attempt = 0; attempt < 40; ++attempt) {
      const float wide = random.Between(0.3f, 1), tall = random.Between(0.3f, 1);
      const Box window = Placed(view, wide, tall, random);
      const auto fits = [&](const Target& one) {
        return HoldsCentre(window, one.box) && Iou(window, one.box) >= overlap;
      };
      if (window.width() <= 2 * window.height() && window.height() <= 2 * window.width() &&
          std::ranges::any_of(objects, fits))
        return window;
    }
  }
  return view;
}

Box WholeOf(const TrainSample& picture) {
  return {0, 0, static_cast<float>(picture.image.width()),
          static_cast<float>(picture.image.height())};
}

TrainSample Through(const Box& window, const TrainSample& picture, uint8_t grey) {
  const auto whole = [](float value) { return static_cast<int>(std::lround(value)); };
  TrainSample view =
      Blank({std::max(whole(window.height()), 1), std::max(whole(window.width()), 1)}, grey);
  Paste(picture, -whole(window.x1), -whole(window.y1), view);
  return view;
}

TrainSample CroppedAroundObjects(TrainSample picture, Random& random) {
  DistortColours(random, picture.image);
  Box window = WholeOf(picture);
  if (random.Chance(0.5)) {
    const float zoom = random.Between(1, 4);
    window = Placed(window, zoom, zoom, random);
  }
  if (random.Chance(0.8)) window = CropWindow(window, picture.objects, random);
  std::erase_if(picture.objects, [&](const Target& one) { return !HoldsCentre(window, one.box); });
  return Through(window, picture, 0);
}

TrainSample Cropped(const Augmentation& how, TrainSample picture, Random& random) {
  if (how.recipe.crop == Cropping::kAroundObjects)
    return CroppedAroundObjects(std::move(picture), random);
  if (how.recipe.crop == Cropping::kZoom) {
    const float side = 1 / random.Between(how.settings.mosaic_scale);
    return Through(Placed(WholeOf(picture), side, side, random), picture, kGrey);
  }
  // The window is nearly square, as the one that a prediction looks through.
  const Box whole = WholeOf(picture);
  const float side = std::sqrt(random.Between(how.settings.scale) * whole.width() * whole.height());
  const float stretch = std::pow(4.0f / 3, random.Within(0.5));
  return Through(Placed(whole, std::min(side * stretch / whole.width(), 1.0f),
                        std::min(side / stretch / whole.height(), 1.0f), random),
                 picture, kGrey);
}

}  // namespace

TrainSample Augmentation::Apply(TrainSample picture, absl::FunctionRef<TrainSample()> another,
                                Random& random) const {
  const bool mosaic = !late() && random.Chance(settings.mosaic_prob);
  const bool crop = crops() && (recipe.crop == Cropping::kAroundObjects
                                    ? !picture.objects.empty()
                                    : !mosaic && random.Chance(recipe.crop_prob));
  if (mosaic) {
    picture = Mosaic(*this, picture, another, random);
    if (random.Chance(settings.mixup_prob)) MixUp(*this, another(), random, picture);
  }
  if (crop) {
    picture = Cropped(*this, std::move(picture), random);
    if (recipe.crop == Cropping::kZoom && random.Chance(settings.mixup_prob))
      MixUp(*this, another(), random, picture);
  }
  if (mosaic || (crop && recipe.crop != Cropping::kArea)) {
    const ImageSize size = picture.image.size();
    const double zoom_x = std::min(1.0 * settings.imgsz.width / size.width, 1.0),
                 zoom_y = std::min(1.0 * settings.imgsz.height / size.height, 1.0);
    std::erase_if(picture.objects, [&](const Target& one) {
      return std::min(one.box.width() * zoom_x, one.box.height() * zoom_y) < recipe.least_side;
    });
  }
  if (random.Chance(settings.hsv_prob)) {
    const auto perhaps = [&](double reach) {
      return random.Chance(0.5) ? random.Within(reach) : 0;
    };
    const float hue = perhaps(5.0 / 180), saturation = perhaps(30), value = perhaps(30);
    ShiftHsv(hue, saturation, value, picture.image);
  }
  if (random.Chance(settings.flip_prob) && flip_order) Mirror(*flip_order, picture);
  if (random.Chance(settings.flipud) && flip_order) TurnUpsideDown(*flip_order, picture);
  return picture;
}

}  // namespace libreyolo::train
