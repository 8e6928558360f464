#include "libreyolo/pipeline/overlay.h"

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/image/font.h"
#include "libreyolo/tasks/shapes.h"
#include "libreyolo/tasks/tasks.h"

namespace libreyolo {
namespace {

constexpr Colour kLineColour = {255, 214, 0}, kZoneColour = {0, 220, 255};

// An arrow from the line's middle shows which way is forward.
void DrawForwardArrow(Point from, Point to, double thickness, Canvas& canvas) {
  const double scale = thickness / std::max(std::hypot(to.x - from.x, to.y - from.y), 1e-9);
  const Point along = {(to.x - from.x) * scale, (to.y - from.y) * scale};
  const auto at = [&](double ahead, double aside) {
    return Point{(from.x + to.x) / 2 - ahead * along.y + aside * along.x,
                 (from.y + to.y) / 2 + ahead * along.x + aside * along.y};
  };
  for (const Point tail : {at(0, 0), at(7, -3), at(7, 3)})
    canvas.DrawLine(tail, at(11, 0), thickness, kLineColour);
}

void DrawRegion(const Region& region, double thickness, Canvas& canvas) {
  const std::vector<Point> points = region.PixelsIn(canvas.size());
  if (region.is_line()) {
    canvas.DrawLine(points[0], points[1], thickness, kLineColour);
    return DrawForwardArrow(points[0], points[1], thickness, canvas);
  }
  for (size_t i = 0; i < points.size(); ++i)
    canvas.DrawLine(points[i], points[(i + 1) % points.size()], thickness, kZoneColour);
}

std::string TotalsText(const Region& region, size_t index, const Tally& tally) {
  const std::string name =
      FontCovers(region.name) ? region.name : absl::StrCat("region ", index + 1);
  return absl::StrCat(name, ": ", TotalsOf(region, tally));
}

}  // namespace

std::string TotalsOf(const Region& region, const Tally& tally) {
  return region.is_line() ? absl::StrCat(tally.forward, " forward, ", tally.backward, " backward")
                          : absl::StrCat(tally.occupancy, " inside, ", tally.entered, " in all");
}

void DrawFrame(Frame& frame, DrawStyle style) {
  const Following& following = frame.following;
  if (!following.regions) return DrawResults(frame.results, frame.image, frame.track_ids, style);
  const std::vector<Region>& regions = *following.regions;
  Canvas canvas(frame.image);
  const int thickness = style.Thickness(canvas.size());
  for (const Region& region : regions) DrawRegion(region, thickness, canvas);
  for (size_t i = 0; i < following.trails.size(); ++i) {
    const std::vector<Point>& trail = following.trails[i];
    for (size_t k = 1; k < trail.size(); ++k)
      canvas.DrawLine(trail[k - 1], trail[k], thickness, PaletteColour(frame.track_ids[i]));
  }
  // The totals get their places first, and are drawn last.
  LabelPlacer placer(canvas.size(), style);
  std::vector<std::optional<Rect>> places;
  for (size_t i = 0; i < regions.size(); ++i) {
    const Point first = regions[i].PixelsIn(canvas.size())[0];
    places.push_back(placer.Place(TotalsText(regions[i], i, following.counts[i].all),
                                  RectAround(BoundsOf({&first, 1}))));
    if (const std::optional<Rect>& place = places.back()) style.reserved.push_back(*place);
  }
  DrawResults(frame.results, frame.image, frame.track_ids, style);
  for (size_t i = 0; const std::optional<Rect>& place : places) {
    if (place)
      placer.Draw(TotalsText(regions[i], i, following.counts[i].all), *place,
                  regions[i].is_line() ? kLineColour : kZoneColour, canvas);
    ++i;
  }
}

}  // namespace libreyolo
