#include "libreyolo/train/augment/move.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

namespace libreyolo::train {
namespace {

Point MovedPoint(const Affine& m, Point p) {
  return {m[0] * p.x + m[1] * p.y + m[2], m[3] * p.x + m[4] * p.y + m[5]};
}

Box MovedBox(const Affine& m, const Box& box) {
  return BoundsOf(Corners{MovedPoint(m, {box.x1, box.y1}), MovedPoint(m, {box.x2, box.y1}),
                          MovedPoint(m, {box.x2, box.y2}), MovedPoint(m, {box.x1, box.y2})});
}

Box CutTo(const Box& box, ImageSize size) {
  const auto width = static_cast<float>(size.width), height = static_cast<float>(size.height);
  return {std::clamp(box.x1, 0.0f, width), std::clamp(box.y1, 0.0f, height),
          std::clamp(box.x2, 0.0f, width), std::clamp(box.y2, 0.0f, height)};
}

bool IsInside(Point p, ImageSize size) {
  return p.x >= 0 && p.y >= 0 && p.x <= size.width && p.y <= size.height;
}

int Floor(double value) { return static_cast<int>(std::floor(value)); }
int Ceiling(double value) { return static_cast<int>(std::ceil(value)); }

// Calls `visit(x, y, source_x, source_y)` for each pixel that `box` touches, row by row.
template <class Visit>
void TraceBack(const Affine& m, const Box& box, Visit visit) {
  const Affine back = Inverse(m);
  for (int y = Floor(box.y1), bottom = Ceiling(box.y2); y < bottom; ++y) {
    for (int x = Floor(box.x1), right = Ceiling(box.x2); x < right; ++x) {
      const Point source = MovedPoint(back, {x + 0.5, y + 0.5});
      visit(x, y, Floor(source.x), Floor(source.y));
    }
  }
}

// Fills the mask of `moved`, and returns the bounds of its pixels.
Box MoveMask(const Patch& mask, const Affine& m, Target& moved) {
  const Box& box = moved.box;
  moved.mask = {Floor(box.x1),
                Floor(box.y1),
                {{Ceiling(box.y2) - Floor(box.y1), Ceiling(box.x2) - Floor(box.x1)}}};
  Box bounds = {box.x2, box.y2, box.x1, box.y1};
  TraceBack(m, box, [&](int x, int y, int source_x, int source_y) {
    if (!moved.mask.pixels.values.emplace_back(mask.At(source_x, source_y))) return;
    const auto column = static_cast<float>(x), row = static_cast<float>(y);
    bounds = {std::min(bounds.x1, column), std::min(bounds.y1, row),
              std::max(bounds.x2, column + 1), std::max(bounds.y2, row + 1)};
  });
  return bounds;
}

std::optional<Target> MovedTarget(const Target& one, const Affine& m, ImageSize size) {
  Target moved = {MovedBox(m, one.box), one.class_id};
  if (one.corners) {
    Corners& corners = moved.corners.emplace(*one.corners);
    for (Point& corner : corners) corner = MovedPoint(m, corner);
    if (!IsInside({(corners[0].x + corners[2].x) / 2, (corners[0].y + corners[2].y) / 2}, size))
      return std::nullopt;
    moved.box = BoundsOf(corners);
  }
  const Box whole = std::exchange(moved.box, CutTo(moved.box, size));
  if (moved.box.width() <= 0 || moved.box.height() <= 0) return std::nullopt;

  if (!one.mask.pixels.empty()) {
    const Box bounds = MoveMask(one.mask, m, moved);
    const bool cut =
        whole.width() - moved.box.width() > 1 || whole.height() - moved.box.height() > 1;
    if (cut || m[1] != 0 || m[3] != 0) moved.box = bounds;
    if (moved.box.width() <= 0) return std::nullopt;
  }
  for (const Keypoint& keypoint : one.keypoints) {
    const Point place = MovedPoint(m, {keypoint.x, keypoint.y});
    moved.keypoints.push_back({static_cast<float>(place.x), static_cast<float>(place.y),
                               IsInside(place, size) ? keypoint.confidence : 0});
  }
  return moved;
}

}  // namespace

Affine Inverse(const Affine& m) {
  const float d = m[0] * m[4] - m[1] * m[3];
  return {m[4] / d,  -m[1] / d, (m[1] * m[5] - m[4] * m[2]) / d,
          -m[3] / d, m[0] / d,  (m[3] * m[2] - m[0] * m[5]) / d};
}

void AppendMoved(const Targets& objects, const Affine& m, ImageSize size, Targets& to) {
  for (const Target& one : objects) {
    if (std::optional<Target> moved = MovedTarget(one, m, size)) to.push_back(*std::move(moved));
  }
}

void PaintMoved(const PixelMap<int32_t>& map, const Affine& m, ImageSize size,
                PixelMap<int32_t>& to) {
  if (map.empty()) return;
  if (to.empty()) to = {size, 1, std::vector(int64_t{size.height} * size.width, kUnlabelled)};
  const Box covered = CutTo(
      MovedBox(m, {0, 0, static_cast<float>(map.size.width), static_cast<float>(map.size.height)}),
      size);
  TraceBack(m, covered, [&](int x, int y, int source_x, int source_y) {
    if (source_x >= 0 && source_y >= 0 && source_x < map.size.width && source_y < map.size.height)
      to.values[int64_t{y} * size.width + x] =
          map.values[int64_t{source_y} * map.size.width + source_x];
  });
}

}  // namespace libreyolo::train
