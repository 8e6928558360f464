#include "libreyolo/tasks/segment/outlines.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "libreyolo/tasks/segment/masks.h"
#include "libreyolo/tasks/shapes.h"

namespace libreyolo {
namespace {

// A window on a mask, with an empty pixel on every side so that each pixel has eight neighbours.
class BorderTracer {
 public:
  BorderTracer(int left, int top, ImageSize size)
      : left_(left - 1),
        top_(top - 1),
        width_(size.width + 2),
        steps_{1, 1 - width_, -width_, -1 - width_, -1, width_ - 1, width_, width_ + 1},
        cells_(width_ * (size.height + 2), kOutside) {}

  void Add(int x, int y) { cells_[(y - top_) * width_ + x - left_] = kInside; }

  std::vector<Outline> TraceAll() && {
    std::vector<std::pair<double, Outline>> found;
    for (int64_t cell = 0; cell < std::ssize(cells_); ++cell) {
      if (cells_[cell] != kInside) continue;
      Outline outline = Trace(cell);
      const double area = AreaOf(outline);
      found.emplace_back(area, std::move(outline));
      MarkPart(cell);
    }
    std::ranges::stable_sort(found, std::greater(), &std::pair<double, Outline>::first);
    std::vector<Outline> outlines;
    for (auto& [area, outline] : found) outlines.push_back(std::move(outline));
    return outlines;
  }

 private:
  enum Cell : uint8_t { kOutside, kInside, kTraced };
  static constexpr int kWest = 4;

  // Border following (Suzuki and Abe, 1985), anticlockwise from the part's first pixel.
  Outline Trace(int64_t start) const {
    int back = (kWest + 7) % 8;  // The direction of the border's previous pixel.
    while (back != kWest && cells_[start + steps_[back]] == kOutside) back = (back + 7) % 8;
    if (back == kWest) return {PointOf(start)};
    const int64_t last = start + steps_[back];
    Outline outline;
    for (int64_t cell = start;;) {
      int ahead = (back + 1) % 8;
      while (cells_[cell + steps_[ahead]] == kOutside) ahead = (ahead + 1) % 8;
      if (ahead != Opposite(back)) outline.push_back(PointOf(cell));
      if (cell == last && cell + steps_[ahead] == start) return outline;
      cell += steps_[ahead];
      back = Opposite(ahead);
    }
  }

  void MarkPart(int64_t start) {
    cells_[start] = kTraced;
    for (std::vector<int64_t> pending = {start}; !pending.empty();) {
      const int64_t cell = pending.back();
      pending.pop_back();
      for (const int64_t step : steps_) {
        if (cells_[cell + step] != kInside) continue;
        cells_[cell + step] = kTraced;
        pending.push_back(cell + step);
      }
    }
  }

  static int Opposite(int direction) { return (direction + 4) % 8; }

  Point PointOf(int64_t cell) const {
    const int64_t x = left_ + cell % width_, y = top_ + cell / width_;
    return {static_cast<double>(x), static_cast<double>(y)};
  }

  const int64_t left_, top_, width_;
  const std::array<int64_t, 8> steps_;  // To the neighbours, anticlockwise from the east.
  std::vector<Cell> cells_;
};

}  // namespace

std::vector<Outline> OutlinesOf(const PixelMap<uint8_t>& inside) {
  BorderTracer tracer(0, 0, inside.size);
  const uint8_t* value = inside.values.data();
  for (int y = 0; y < inside.size.height; ++y) {
    for (int x = 0; x < inside.size.width; ++x) {
      if (*value++ != 0) tracer.Add(x, y);
    }
  }
  return std::move(tracer).TraceAll();
}

std::vector<Outline> OutlinesOf(const Mask& mask) {
  const Box bounds = BoundsOf(mask);
  BorderTracer tracer(
      static_cast<int>(bounds.x1), static_cast<int>(bounds.y1),
      {static_cast<int>(bounds.height()) + 1, static_cast<int>(bounds.width()) + 1});
  ForEachPixel(mask, [&](int x, int y) { tracer.Add(x, y); });
  return std::move(tracer).TraceAll();
}

}  // namespace libreyolo
