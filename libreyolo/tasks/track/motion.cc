#include "libreyolo/tasks/track/motion.h"

#include <algorithm>

namespace libreyolo {
namespace {

// Standard deviations. Those of lengths are shares of the box's height.
constexpr double kValueNoise = 1.0 / 20, kSpeedNoise = 1.0 / 160;
constexpr double kAspectNoise = 1e-2, kAspectSpeedNoise = 1e-5, kAspectSightingNoise = 1e-1;

double Square(double x) { return x * x; }

std::array<double, 4> Measure(const Box& box) {
  const double width = double{box.x2} - box.x1, height = double{box.y2} - box.y1;
  return {box.x1 + width / 2, box.y1 + height / 2, width / std::max(height, 1e-6), height};
}

}  // namespace

BoxMotion::BoxMotion(const Box& first) {
  const std::array<double, kAxes> values = Measure(first);
  const double height = values[kHeight];
  for (int i = 0; i < kAxes; ++i) {
    axes_[i] = {
        .value = values[i],
        .value_variance = Square(i == kAspect ? kAspectNoise : 2 * kValueNoise * height),
        .speed_variance = Square(i == kAspect ? kAspectSpeedNoise : 10 * kSpeedNoise * height)};
  }
}

void BoxMotion::Predict() {
  const double height = std::max(axes_[kHeight].value, 1e-2);
  for (int i = 0; i < kAxes; ++i) {
    Axis& axis = axes_[i];
    axis.value += axis.speed;
    axis.value_variance += 2 * axis.covariance + axis.speed_variance +
                           Square(i == kAspect ? kAspectNoise : kValueNoise * height);
    axis.covariance += axis.speed_variance;
    axis.speed_variance += Square(i == kAspect ? kAspectSpeedNoise : kSpeedNoise * height);
  }
}

void BoxMotion::Correct(const Box& seen) {
  const std::array<double, kAxes> values = Measure(seen);
  const double height = axes_[kHeight].value;
  for (int i = 0; i < kAxes; ++i) {
    Axis& axis = axes_[i];
    const double spread =
        axis.value_variance + Square(i == kAspect ? kAspectSightingNoise : kValueNoise * height);
    const double value_gain = axis.value_variance / spread, speed_gain = axis.covariance / spread;
    const double surprise = values[i] - axis.value;
    axis.value += value_gain * surprise;
    axis.speed += speed_gain * surprise;
    axis.speed_variance -= speed_gain * axis.covariance;
    axis.covariance *= 1 - value_gain;
    axis.value_variance *= 1 - value_gain;
  }
}

Box BoxMotion::box() const {
  const double x = axes_[kX].value, y = axes_[kY].value;
  const double half_height = axes_[kHeight].value / 2,
               half_width = axes_[kAspect].value * half_height;
  return {static_cast<float>(x - half_width), static_cast<float>(y - half_height),
          static_cast<float>(x + half_width), static_cast<float>(y + half_height)};
}

}  // namespace libreyolo
