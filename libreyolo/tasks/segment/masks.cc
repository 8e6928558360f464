#include "libreyolo/tasks/segment/masks.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

namespace libreyolo {

namespace {

// `changes` are the rising places at which the inside begins or ends.
Mask FromChanges(const std::vector<int64_t>& changes, ImageSize size) {
  Mask mask = {size};
  int64_t place = 0;
  for (const int64_t change : changes) mask.runs.push_back(change - std::exchange(place, change));
  if (const int64_t rest = int64_t{size.height} * size.width - place; rest > 0)
    mask.runs.push_back(rest);
  return mask;
}

// Two changes in one place undo each other.
void Change(std::vector<int64_t>& changes, int64_t place) {
  changes.empty() || changes.back() != place ? changes.push_back(place) : changes.pop_back();
}

using Stretch = std::pair<int64_t, int64_t>;
std::vector<Stretch> InsideOf(const Mask& mask) {
  std::vector<Stretch> stretches;
  int64_t place = 0;
  for (size_t i = 0; i < mask.runs.size(); place += mask.runs[i++]) {
    if (i % 2 == 1) stretches.emplace_back(place, place + mask.runs[i]);
  }
  return stretches;
}

// COCO walks each edge on a grid five times as fine, and notes where it passes a column's centre.
void AddCrossings(Point from, Point to, ImageSize size, std::vector<int64_t>& places) {
  // Not lround: COCO cuts towards zero, which differs left of and above the image.
  const auto fine = [](double value) { return static_cast<int64_t>(std::trunc(5 * value + 0.5)); };
  int64_t x0 = fine(from.x), y0 = fine(from.y), x1 = fine(to.x), y1 = fine(to.y);
  const bool flat = std::abs(x1 - x0) >= std::abs(y1 - y0);
  if (flat ? x0 > x1 : y0 > y1) {
    std::swap(x0, x1);
    std::swap(y0, y1);
  }
  const int64_t steps = flat ? x1 - x0 : y1 - y0;
  const double slope = static_cast<double>(flat ? y1 - y0 : x1 - x0) /
                       static_cast<double>(std::max<int64_t>(steps, 1));
  const auto at = [&](int64_t step) {
    const double rounded_down =
        static_cast<double>(flat ? y0 : x0) + slope * static_cast<double>(step) + 0.5;
    const auto other = static_cast<int64_t>(rounded_down);
    return flat ? Stretch(x0 + step, other) : Stretch(other, y0 + step);
  };
  for (int64_t step = 0; step < steps; ++step) {
    const Stretch a = at(step), b = at(step + 1);
    const int64_t x = std::min(a.first, b.first) - 2;
    if (a.first == b.first || x < 0 || x % 5 != 0 || x / 5 >= size.width) continue;
    places.push_back(x / 5 * size.height +
                     std::clamp<int64_t>((std::min(a.second, b.second) + 2) / 5, 0, size.height));
  }
}

}  // namespace

Mask MaskAbove(const View& planes, int index, const Taps& down, const Taps& across, float threshold,
               const Box* within) {
  const ImageSize size = {down.outputs(), across.outputs()};
  const auto first_from = [](float edge, int side) {
    return static_cast<int>(std::clamp(std::ceil(edge), 0.0f, static_cast<float>(side)));
  };
  const Box box = within ? *within : Box{0, 0, INFINITY, INFINITY};
  const int top = first_from(box.y1, size.height),
            bottom = std::max(first_from(box.y2, size.height), top);
  std::vector<int64_t> changes;
  std::vector<double> column(planes.side(2));
  for (int x = first_from(box.x1, size.width); x < first_from(box.x2, size.width); ++x) {
    std::ranges::fill(column, 0);
    for (int tap = x * across.count; tap < (x + 1) * across.count; ++tap) {
      for (int y = 0; y < std::ssize(column); ++y)
        column[y] += across.weights[tap] * planes(index, y, across.sources[tap]);
    }
    if (std::ranges::max(column) <= threshold) continue;
    bool inside = false;
    for (int y = top; y <= bottom; ++y) {
      double value = 0;
      for (int tap = y * down.count; y < bottom && tap < (y + 1) * down.count; ++tap)
        value += down.weights[tap] * column[down.sources[tap]];
      if (inside == (y < bottom && value > threshold)) continue;
      inside = !inside;
      Change(changes, int64_t{x} * size.height + y);
    }
  }
  return FromChanges(changes, size);
}

Mask MaskOfPolygons(std::span<const std::vector<Point>> polygons, ImageSize size) {
  std::vector<Stretch> stretches;
  for (const std::vector<Point>& polygon : polygons) {
    std::vector<int64_t> places;
    for (size_t i = 0; i < polygon.size(); ++i)
      AddCrossings(polygon[i], polygon[(i + 1) % polygon.size()], size, places);
    std::ranges::sort(places);
    std::ranges::copy(InsideOf(FromChanges(places, size)), std::back_inserter(stretches));
  }
  std::ranges::sort(stretches);
  std::vector<int64_t> changes;
  for (const auto& [begin, end] : stretches) {
    if (!changes.empty() && begin <= changes.back()) {
      changes.back() = std::max(changes.back(), end);
    } else if (begin < end) {
      changes.insert(changes.end(), {begin, end});
    }
  }
  return FromChanges(changes, size);
}

std::vector<Mask> MasksOfValues(const PixelMap<int32_t>& map, int count) {
  const auto [height, width] = map.size;
  std::vector<std::vector<int64_t>> changes(count);
  int previous = -1;
  for (int64_t x = 0; x < width; ++x) {
    for (int64_t y = 0; y < height; ++y) {
      const int value = map.values[y * width + x];
      if (value == previous) continue;
      if (previous >= 0) changes[previous].push_back(x * height + y);
      changes[value].push_back(x * height + y);
      previous = value;
    }
  }
  std::vector<Mask> masks;
  masks.reserve(count);
  for (const std::vector<int64_t>& places : changes) masks.push_back(FromChanges(places, map.size));
  return masks;
}

Box BoundsOf(const Mask& mask) {
  std::optional<Box> bounds;
  const int64_t height = mask.size.height;
  for (const auto& [begin, end] : InsideOf(mask)) {
    if (begin == end) continue;
    const int64_t left = begin / height, right = (end - 1) / height;
    const Box box = {static_cast<float>(left),
                     static_cast<float>(left == right ? begin % height : 0),
                     static_cast<float>(right),
                     static_cast<float>(left == right ? (end - 1) % height : height - 1)};
    bounds =
        bounds ? Box{bounds->x1, std::min(bounds->y1, box.y1), box.x2, std::max(bounds->y2, box.y2)}
               : box;
  }
  return bounds.value_or(Box());
}

int64_t AreaOf(const Mask& mask) {
  int64_t area = 0;
  for (size_t i = 1; i < mask.runs.size(); i += 2) area += mask.runs[i];
  return area;
}

int64_t SharedArea(const Mask& a, const Mask& b) {
  const std::vector<Stretch> first = InsideOf(a), second = InsideOf(b);
  int64_t area = 0;
  for (auto i = first.begin(), j = second.begin(); i != first.end() && j != second.end();
       ++(i->second < j->second ? i : j))
    area += std::max<int64_t>(std::min(i->second, j->second) - std::max(i->first, j->first), 0);
  return area;
}

void ForEachPixel(const Mask& mask, absl::FunctionRef<void(int x, int y)> visit) {
  for (const auto& [begin, end] : InsideOf(mask)) {
    for (int64_t i = begin; i < end; ++i)
      visit(static_cast<int>(i / mask.size.height), static_cast<int>(i % mask.size.height));
  }
}

// From the fourth on, a run is stored as its difference from the last of its kind. Each number is
// in signed groups of five bits, lowest first, with a sixth bit that says more follow.
std::string CountsText(const Mask& mask) {
  std::string text;
  for (size_t i = 0; i < mask.runs.size(); ++i) {
    int64_t number = int64_t{mask.runs[i]} - (i > 2 ? mask.runs[i - 2] : 0);
    for (; number < -16 || number > 15; number >>= 5)
      text += static_cast<char>('0' + 32 + (number & 31));
    text += static_cast<char>('0' + (number & 31));
  }
  return text;
}

std::optional<std::vector<uint32_t>> ParseCounts(std::string_view text) {
  std::vector<uint32_t> runs;
  int64_t number = 0, unit = 1;
  for (const char character : text) {
    const int group = character - '0';
    if (group < 0 || group > 63 || unit > int64_t{1} << 35) return std::nullopt;
    number += (group >= 16 ? group - 32 : group) * unit;
    unit *= 32;
    if (group >= 32) continue;
    number += runs.size() > 2 ? runs[runs.size() - 2] : 0;
    if (number < 0 || number > UINT32_MAX) return std::nullopt;
    runs.push_back(std::exchange(number, 0));
    unit = 1;
  }
  return unit == 1 ? std::optional(runs) : std::nullopt;
}

}  // namespace libreyolo
