#include "libreyolo/tasks/track/filter.h"

namespace libreyolo {
namespace {

Matrix2 Diagonal(Point values) { return {values.x, 0, 0, values.y}; }
Matrix2 Transposed(const Matrix2& m) { return {m.xx, m.yx, m.xy, m.yy}; }

// Rounding would otherwise let the two halves of a covariance drift apart.
Matrix2 Symmetric(const Matrix2& m) { return {m.xx, (m.xy + m.yx) / 2, (m.xy + m.yx) / 2, m.yy}; }

Matrix2 Inverse(const Matrix2& m) {
  const double determinant = m.xx * m.yy - m.xy * m.yx;
  return {m.yy / determinant, -m.xy / determinant, -m.yx / determinant, m.xx / determinant};
}

Matrix2 operator+(const Matrix2& a, const Matrix2& b) {
  return {a.xx + b.xx, a.xy + b.xy, a.yx + b.yx, a.yy + b.yy};
}
Matrix2 operator-(const Matrix2& a, const Matrix2& b) {
  return {a.xx - b.xx, a.xy - b.xy, a.yx - b.yx, a.yy - b.yy};
}
Matrix2 operator*(const Matrix2& a, const Matrix2& b) {
  return {a.xx * b.xx + a.xy * b.yx, a.xx * b.xy + a.xy * b.yy, a.yx * b.xx + a.yy * b.yx,
          a.yx * b.xy + a.yy * b.yy};
}
Point operator*(const Matrix2& m, Point p) {
  return {m.xx * p.x + m.xy * p.y, m.yx * p.x + m.yy * p.y};
}
Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }

}  // namespace

Point Affine::operator()(Point point) const { return linear * point + shift; }

PairFilter::PairFilter(Point first, Point value_noise, Point speed_noise)
    : value(first), of_values_(Diagonal(value_noise)), of_speeds_(Diagonal(speed_noise)) {}

void PairFilter::Predict(Point value_noise, Point speed_noise) {
  value = value + speed;
  of_values_ = of_values_ + mixed_ + Transposed(mixed_) + of_speeds_ + Diagonal(value_noise);
  mixed_ = mixed_ + of_speeds_;
  of_speeds_ = of_speeds_ + Diagonal(speed_noise);
}

void PairFilter::Correct(Point seen, Point noise) {
  const Matrix2 trust = Inverse(of_values_ + Diagonal(noise));
  const Matrix2 value_gain = of_values_ * trust, speed_gain = Transposed(mixed_) * trust;
  const Point surprise = {seen.x - value.x, seen.y - value.y};
  value = value + value_gain * surprise;
  speed = speed + speed_gain * surprise;
  of_speeds_ = Symmetric(of_speeds_ - speed_gain * mixed_);
  mixed_ = mixed_ - value_gain * mixed_;
  of_values_ = Symmetric(of_values_ - value_gain * of_values_);
}

void PairFilter::Warp(const Affine& motion) {
  value = motion(value);
  speed = motion.linear * speed;
  for (Matrix2* covariance : {&of_values_, &mixed_, &of_speeds_})
    *covariance = motion.linear * *covariance * Transposed(motion.linear);
}

}  // namespace libreyolo
