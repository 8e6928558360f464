// Convex polygons and rotated boxes.
#ifndef LIBREYOLO_TASKS_SHAPES_H_
#define LIBREYOLO_TASKS_SHAPES_H_

#include <array>
#include <span>
#include <vector>

#include "libreyolo/base/results.h"

namespace libreyolo {

using Corners = std::array<Point, 4>;

double AreaOf(std::span<const Point> polygon);
// Intersection over union. The second must be convex.
double PolygonIou(std::span<const Point> a, std::span<const Point> b);

Corners CornersOf(const RotatedBox& box);
Box BoundsOf(std::span<const Point> points);
// The same box, with its longer side as the width and its angle from -pi/2 up to pi/2.
RotatedBox Canonical(RotatedBox box);
// The canonical box of least area around some points.
RotatedBox SmallestBox(std::vector<Point> points);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_SHAPES_H_
