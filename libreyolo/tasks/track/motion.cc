#include "libreyolo/tasks/track/motion.h"

#include <algorithm>
#include <cmath>

namespace libreyolo {
namespace {

using enum MotionKind;

// Variances of the centre and of the shape.
struct Noise {
  Point centre, shape;
};

// Standard deviations, as shares of the box's size.
constexpr double kValueShare = 1.0 / 20, kSpeedShare = 1.0 / 160;

Point ShapeOf(MotionKind kind, const Box& box) {
  const double width = double{box.x2} - box.x1, height = double{box.y2} - box.y1;
  if (kind == kWidthAndHeight) return {width, height};
  if (kind == kAspectAndHeight) return {width / std::max(height, 1e-6), height};
  return {width * height, width / (height + 1e-6)};
}

// ByteTrack and BoT-SORT scale their noises with the box, except that of an aspect ratio.
Noise ScaledNoise(MotionKind kind, Point shape, double share, double aspect_deviation) {
  const auto variance = [&](double length) { return std::pow(share * std::max(length, 1e-2), 2); };
  const double down = variance(shape.y);
  if (kind == kAspectAndHeight) return {{down, down}, {aspect_deviation * aspect_deviation, down}};
  return {{variance(shape.x), down}, {variance(shape.x), down}};
}

Noise FirstValueNoise(MotionKind kind, Point shape) {
  return kind == kAreaAndAspect ? Noise{{10, 10}, {10, 10}}
                                : ScaledNoise(kind, shape, 2 * kValueShare, 1e-2);
}

Noise FirstSpeedNoise(MotionKind kind, Point shape) {
  return kind == kAreaAndAspect ? Noise{{1e4, 1e4}, {1e4, 0}}
                                : ScaledNoise(kind, shape, 10 * kSpeedShare, 1e-5);
}

PairFilter FirstFilter(MotionKind kind, const Box& box, Point value, Point Noise::* part) {
  const Point shape = ShapeOf(kind, box);
  return {value, FirstValueNoise(kind, shape).*part, FirstSpeedNoise(kind, shape).*part};
}

}  // namespace

Point CentreOf(const Box& box) {
  return {(double{box.x1} + box.x2) / 2, (double{box.y1} + box.y2) / 2};
}

BoxMotion::BoxMotion(MotionKind kind, const Box& first)
    : kind_(kind),
      centre_(FirstFilter(kind, first, CentreOf(first), &Noise::centre)),
      shape_(FirstFilter(kind, first, ShapeOf(kind, first), &Noise::shape)) {}

void BoxMotion::Predict() {
  Noise of_values = {{1, 1}, {1, 1}}, of_speeds = {{1e-2, 1e-2}, {1e-4, 0}};
  if (kind_ != kAreaAndAspect) {
    of_values = ScaledNoise(kind_, shape_.value, kValueShare, 1e-2);
    of_speeds = ScaledNoise(kind_, shape_.value, kSpeedShare, 1e-5);
  } else if (shape_.value.x + shape_.speed.x <= 0) {
    shape_.speed.x = 0;
  }
  centre_.Predict(of_values.centre, of_speeds.centre);
  shape_.Predict(of_values.shape, of_speeds.shape);
  KeepPositive();
}

void BoxMotion::Correct(const Box& seen) {
  const Noise noise = kind_ == kAreaAndAspect ? Noise{{1, 1}, {10, 10}}
                                              : ScaledNoise(kind_, shape_.value, kValueShare, 1e-1);
  centre_.Correct(CentreOf(seen), noise.centre);
  shape_.Correct(ShapeOf(kind_, seen), noise.shape);
  KeepPositive();
}

void BoxMotion::HoldSize() {
  shape_.speed.y = 0;
  if (kind_ == kWidthAndHeight) shape_.speed.x = 0;
}

void BoxMotion::KeepPositive() {
  if (kind_ == kWidthAndHeight)
    shape_.value = {std::max(shape_.value.x, 1e-3), std::max(shape_.value.y, 1e-3)};
}

Box BoxMotion::box() const {
  auto [width, height] = shape_.value;
  if (kind_ == kAspectAndHeight) width = shape_.value.x * height;
  if (kind_ == kAreaAndAspect) {
    width = std::sqrt(shape_.value.x * shape_.value.y);
    height = shape_.value.x / width;
  }
  const auto [x, y] = centre_.value;
  return {static_cast<float>(x - width / 2), static_cast<float>(y - height / 2),
          static_cast<float>(x + width / 2), static_cast<float>(y + height / 2)};
}

}  // namespace libreyolo
