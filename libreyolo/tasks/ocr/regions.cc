#include "libreyolo/tasks/ocr/regions.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>
#include <vector>

#include "libreyolo/tasks/shapes.h"

namespace libreyolo {

namespace {

constexpr size_t kMostRegions = 1000;
constexpr float kLeastSide = 3;

// The pixels of each group above the threshold that touch, even at a corner. As for OpenCV, the
// rim of a hole in one is a group too.
std::vector<std::vector<Point>> Blobs(const PixelMap<float>& map, float threshold) {
  const int height = map.size.height, width = map.size.width;
  std::vector<bool> seen(map.values.size());
  std::vector<std::vector<Point>> blobs;
  for (int start = height * width - 1; start >= 0 && blobs.size() < kMostRegions; --start) {
    if (seen[start]) continue;
    const bool marked = map.values[start] > threshold;
    bool enclosed = true;
    std::vector<int> waiting = {start};
    std::vector<Point> blob;
    for (seen[start] = true; !waiting.empty();) {
      const auto [row, column] = std::div(waiting.back(), width);
      waiting.pop_back();
      if (marked) blob.push_back({1.0 * column, 1.0 * row});
      for (int i = marked ? 0 : 1; i < 9; i += marked ? 1 : 2) {
        const int x = column + i % 3 - 1, y = row + i / 3 - 1, at = y * width + x;
        if (x < 0 || y < 0 || x >= width || y >= height) {
          enclosed = false;
        } else if ((map.values[at] > threshold) != marked) {
          if (!marked) blob.push_back({1.0 * x, 1.0 * y});
        } else if (!seen[at]) {
          seen[waiting.emplace_back(at)] = true;
        }
      }
    }
    if (marked || enclosed) blobs.push_back(std::move(blob));
  }
  return blobs;
}

Corners FromTopLeft(Corners corners) {
  std::ranges::stable_sort(corners, {}, &Point::x);
  const auto [top_left, bottom_left] = std::ranges::minmax(corners[0], corners[1], {}, &Point::y);
  const auto [top_right, bottom_right] = std::ranges::minmax(corners[2], corners[3], {}, &Point::y);
  return {top_left, top_right, bottom_right, bottom_left};
}

// Whether Bresenham's line from the left has the pixel. Halves round towards its start.
bool IsOnLine(Point from, Point to, int x, int y) {
  Point length = {to.x - from.x, std::abs(to.y - from.y)},
        at = {x - from.x, to.y < from.y ? from.y - y : y - from.y};
  if (length.y > length.x) {
    std::swap(length.x, length.y);
    std::swap(at.x, at.y);
  }
  return at.x >= 0 && at.x <= length.x &&
         at.y == std::ceil(at.x * length.y / std::max(length.x, 1.0) - 0.5);
}

// Over the pixels inside the corners, which are cut to whole numbers, and those on their outline.
double MeanInside(const PixelMap<float>& map, Corners corners) {
  for (Point& corner : corners) corner = {std::trunc(corner.x + 1e-4), std::trunc(corner.y + 1e-4)};
  const Box bounds = BoundsOf(corners);
  double sum = 0, count = 0;
  for (int y = std::max(static_cast<int>(bounds.y1), 0);
       y <= std::min(static_cast<int>(bounds.y2), map.size.height - 1); ++y) {
    for (int x = std::max(static_cast<int>(bounds.x1), 0);
         x <= std::min(static_cast<int>(bounds.x2), map.size.width - 1); ++x) {
      bool within = true, outlined = false;
      for (int i = 0; i < 4; ++i) {
        const Point from = corners[i], to = corners[(i + 1) % 4];
        within &= (to.x - from.x) * (y - from.y) >= (to.y - from.y) * (x - from.x);
        outlined |= to.x < from.x ? IsOnLine(to, from, x, y) : IsOnLine(from, to, x, y);
      }
      const bool inside = within || outlined;
      sum += inside ? map.values[y * map.size.width + x] : 0;
      count += inside;
    }
  }
  return sum / std::max(count, 1.0);
}

// Downwards, but from the left among lines that are less than ten pixels apart in height.
void SortForReading(std::vector<TextLine>& lines) {
  std::ranges::sort(lines, {}, [](const TextLine& line) {
    return std::pair(line.corners[0].y, line.corners[0].x);
  });
  for (size_t next = 1; next < lines.size(); ++next) {
    for (size_t i = next; i > 0; --i) {
      const Point before = lines[i - 1].corners[0], after = lines[i].corners[0];
      if (std::abs(after.y - before.y) >= 10 || after.x >= before.x) break;
      std::swap(lines[i - 1], lines[i]);
    }
  }
}

}  // namespace

std::vector<TextLine> FindLines(const PixelMap<float>& likelihood, ImageSize size,
                                const RegionOptions& options) {
  std::vector<TextLine> lines;
  for (std::vector<Point>& blob : Blobs(likelihood, static_cast<float>(options.least_pixel))) {
    RotatedBox box = SmallestBox(std::move(blob));
    if (box.height < kLeastSide - 1e-3) continue;
    const double mean = MeanInside(likelihood, CornersOf(box));
    const auto growth =
        static_cast<float>(options.growth * box.width * box.height / (box.width + box.height));
    box.width += growth;
    box.height += growth;
    if (mean < options.least_mean || box.height < kLeastSide + 2) continue;
    Corners corners = FromTopLeft(CornersOf(box));
    const auto scaled = [](double value, int from, int to) {
      return std::clamp(std::nearbyint(value / from * to), 0.0, 1.0 * to);
    };
    for (Point& corner : corners)
      corner = {scaled(corner.x, likelihood.size.width, size.width),
                scaled(corner.y, likelihood.size.height, size.height)};
    lines.push_back({.corners = corners, .region_confidence = static_cast<float>(mean)});
  }
  SortForReading(lines);
  return lines;
}

}  // namespace libreyolo
