#include "libreyolo/tasks/shapes.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

namespace libreyolo {

namespace {

constexpr double kPi = std::numbers::pi;

// Positive on one side of the line from a to b, and negative on the other.
double Side(Point a, Point b, Point point) {
  return (b.x - a.x) * (point.y - a.y) - (b.y - a.y) * (point.x - a.x);
}

double SignedArea(std::span<const Point> polygon) {
  double twice = 0;
  for (size_t i = 2; i < polygon.size(); ++i) twice += Side(polygon[0], polygon[i - 1], polygon[i]);
  return twice / 2;
}

std::vector<Point> ConvexHull(std::vector<Point> points) {
  std::ranges::sort(points, {}, [](Point point) { return std::pair(point.x, point.y); });
  std::vector<Point> hull;
  for (int half = 0; half < 2; ++half, std::ranges::reverse(points)) {
    const size_t start = hull.size();
    for (const Point point : points) {
      while (hull.size() >= start + 2 && Side(hull[hull.size() - 2], hull.back(), point) <= 0)
        hull.pop_back();
      hull.push_back(point);
    }
    if (hull.size() > 1) hull.pop_back();
  }
  return hull;
}

}  // namespace

double AreaOf(std::span<const Point> polygon) { return std::abs(SignedArea(polygon)); }

double PolygonIou(std::span<const Point> a, std::span<const Point> b) {
  if (!(AreaOf(a) > 0 && AreaOf(b) > 0)) return 0;
  const double inward = SignedArea(b) > 0 ? 1 : -1;
  std::vector<Point> shared(a.begin(), a.end());
  for (size_t edge = 0; edge < b.size(); ++edge) {
    const auto depth = [&](Point point) {
      return inward * Side(b[edge], b[(edge + 1) % b.size()], point);
    };
    const std::vector<Point> uncut = std::exchange(shared, {});
    for (size_t i = 0; i < uncut.size(); ++i) {
      const Point from = uncut[i], to = uncut[(i + 1) % uncut.size()];
      if (depth(from) >= 0) shared.push_back(from);
      if ((depth(from) >= 0) == (depth(to) >= 0)) continue;
      const double share = depth(from) / (depth(from) - depth(to));
      shared.push_back({std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)});
    }
  }
  return AreaOf(shared) / (AreaOf(a) + AreaOf(b) - AreaOf(shared));
}

Corners CornersOf(const RotatedBox& box) {
  const double cosine = std::cos(double{box.angle}), sine = std::sin(double{box.angle});
  Corners corners = {{{-0.5, -0.5}, {0.5, -0.5}, {0.5, 0.5}, {-0.5, 0.5}}};
  for (Point& corner : corners) {
    const double along = corner.x * box.width, across = corner.y * box.height;
    corner = {box.x + along * cosine - across * sine, box.y + along * sine + across * cosine};
  }
  return corners;
}

Box BoundsOf(std::span<const Point> points) {
  const auto [left, right] = std::ranges::minmax(points, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(points, {}, &Point::y);
  return {static_cast<float>(left.x), static_cast<float>(top.y), static_cast<float>(right.x),
          static_cast<float>(bottom.y)};
}

RotatedBox Canonical(RotatedBox box) {
  double angle = box.angle;
  if (box.height > box.width) {
    std::swap(box.width, box.height);
    angle += kPi / 2;
  }
  box.angle = static_cast<float>(angle - kPi * std::floor(angle / kPi + 0.5));
  return box;
}

// One of its sides lies along an edge of the hull.
RotatedBox SmallestBox(std::vector<Point> points) {
  const std::vector<Point> hull = ConvexHull(std::move(points));
  RotatedBox best;
  double least = INFINITY;
  for (size_t i = 0; i < hull.size(); ++i) {
    const Point next = hull[(i + 1) % hull.size()];
    const double angle = std::atan2(next.y - hull[i].y, next.x - hull[i].x),
                 cosine = std::cos(angle), sine = std::sin(angle);
    Point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    for (const auto [x, y] : hull) {
      const Point turned = {x * cosine + y * sine, y * cosine - x * sine};
      low = {std::min(low.x, turned.x), std::min(low.y, turned.y)};
      high = {std::max(high.x, turned.x), std::max(high.y, turned.y)};
    }
    const double width = high.x - low.x, height = high.y - low.y, along = low.x + width / 2,
                 across = low.y + height / 2;
    if (width * height >= least) continue;
    least = width * height;
    best = {static_cast<float>(along * cosine - across * sine),
            static_cast<float>(along * sine + across * cosine), static_cast<float>(width),
            static_cast<float>(height), static_cast<float>(angle)};
  }
  return Canonical(best);
}

}  // namespace libreyolo
