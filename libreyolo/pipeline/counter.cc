#include "libreyolo/counter.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <utility>

#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/tasks/track/motion.h"

namespace libreyolo {
namespace counting {

using Kind = CountEvent::Kind;

constexpr int kMostRegions = 1000, kMostCorners = 1000;
constexpr double kSteadyShare = 0.25, kSteadyPixels = 4;

// A point by the line from `from` to `to`.
struct Bearing {
  Bearing(Point point, Point from, Point to) {
    const double dx = to.x - from.x, dy = to.y - from.y,
                 length = std::max(std::hypot(dx, dy), 1e-9);
    aside = (dx * (point.y - from.y) - dy * (point.x - from.x)) / length;
    along = (dx * (point.x - from.x) + dy * (point.y - from.y)) / (length * length);
    distance = std::hypot(aside, (along - std::clamp(along, 0.0, 1.0)) * length);
  }

  double aside;     // In pixels; positive on the forward side.
  double along;     // From 0 to 1 between the line's ends.
  double distance;  // To the nearest point between them.
};

// One track at one line.
class Crossing {
 public:
  std::optional<Kind> Move(const Box& box, Point from, Point to) {
    const Bearing now(CentreOf(box), from, to);
    if (now.aside == 0) return std::nullopt;
    const int side = now.aside > 0 ? 1 : -1;
    if (last_ && last_->aside * now.aside < 0) {
      const double along =
          std::lerp(last_->along, now.along, last_->aside / (last_->aside - now.aside));
      passed_between_ends_ = along >= 0 && along <= 1;
    }
    last_ = now;
    const double dx = std::abs(to.x - from.x), dy = std::abs(to.y - from.y);
    const double thickness = (box.width() * dy + box.height() * dx) / std::hypot(dx, dy);
    const bool clear = std::abs(now.aside) > std::max(kSteadyShare * thickness, kSteadyPixels);
    if (side_ == 0) side_ = side;
    if (side == side_ || !(steady_ || clear)) {
      steady_ |= clear;
      return std::nullopt;
    }
    side_ = side;
    steady_ = clear || !passed_between_ends_;
    if (!passed_between_ends_) return std::nullopt;
    return side > 0 ? Kind::kForward : Kind::kBackward;
  }

 private:
  std::optional<Bearing> last_;
  int side_ = 0;        // On which it is counted as being.
  bool steady_ = true;  // Whether it has been clear of the line since it last crossed.
  bool passed_between_ends_ = false;
};

// By the even-odd rule.
bool IsInside(Point point, std::span<const Point> corners) {
  bool inside = false;
  for (Point a = corners.back(); const Point b : corners) {
    if ((a.y > point.y) != (b.y > point.y) &&
        point.x < std::lerp(a.x, b.x, (point.y - a.y) / (b.y - a.y)))
      inside = !inside;
    a = b;
  }
  return inside;
}

bool IsClearOfEdges(const Box& box, std::span<const Point> corners) {
  const double margin = std::max(kSteadyShare * std::min(box.width(), box.height()), kSteadyPixels);
  for (Point a = corners.back(); const Point b : corners) {
    if (Bearing(CentreOf(box), std::exchange(a, b), b).distance <= margin) return false;
  }
  return true;
}

// One track in one zone.
struct Stay {
  int class_id = 0;
  double since = 0, seconds = 0;  // Until it was last seen inside.
};

struct Whereabouts {
  Crossing crossing;
  std::optional<Stay> stay;
};

absl::Status CheckRegion(const Region& region) {
  const std::vector<Point>& points = region.points;
  if (points.size() < 2 || points.size() > kMostCorners)
    return Invalid("it has ", points.size(), " point(s). A line has 2, and a zone 3 to ",
                   kMostCorners, ".");
  if (!std::ranges::all_of(points, [](Point p) { return std::abs(p.x) + std::abs(p.y) < 1e7; }))
    return Invalid("its points are not pixels of any frame.");
  const auto other = std::ranges::find_if(
      points, [&](Point p) { return p.x != points[0].x || p.y != points[0].y; });
  if (other == points.end()) return Invalid("its points are all the same.");
  const auto is_aside = [&](Point p) {
    return std::abs(Bearing(p, points[0], *other).aside) > 1e-9;
  };
  if (!region.is_line() && std::ranges::none_of(points, is_aside))
    return Invalid("its corners lie on one line, so it has no area.");
  return absl::OkStatus();
}

}  // namespace counting

using namespace counting;

std::vector<Point> Region::PixelsIn(ImageSize frame) const {
  if (!std::ranges::all_of(
          points, [](Point p) { return std::min(p.x, p.y) >= 0 && std::max(p.x, p.y) <= 1; }))
    return points;
  std::vector<Point> pixels = points;
  for (Point& point : pixels) point = {point.x * frame.width, point.y * frame.height};
  return pixels;
}

std::string_view NameOf(CountEvent::Kind kind) {
  constexpr std::string_view kNames[] = {"forward", "backward", "enter", "leave"};
  return kNames[static_cast<int>(kind)];
}

void Tally::Add(const Tally& other) {
  forward += other.forward;
  backward += other.backward;
  entered += other.entered;
  occupancy += other.occupancy;
  dwell_seconds += other.dwell_seconds;
  longest_dwell_seconds = std::max(longest_dwell_seconds, other.longest_dwell_seconds);
}

struct Counter::State {
  void Count(int region, int class_id, const Tally& change) {
    counts[region].all.Add(change);
    counts[region].by_class[class_id].Add(change);
  }

  void AtLine(int region, std::span<const Point> ends, const TrackedObject& object,
              Crossing& crossing) {
    const std::optional<Kind> kind = crossing.Move(object.detection.box, ends[0], ends[1]);
    if (!kind) return;
    Count(region, object.track_class,
          kind == Kind::kForward ? Tally{.forward = 1} : Tally{.backward = 1});
    events.push_back({*kind, region, object.id, object.track_class});
  }

  void AtZone(int region, std::span<const Point> corners, const TrackedObject& object,
              std::optional<Stay>& stay) {
    if (!IsInside(CentreOf(object.detection.box), corners)) {
      if (stay && IsClearOfEdges(object.detection.box, corners)) Leave(region, object.id, stay);
    } else if (stay) {
      const double seconds = std::max(object.last_seconds - stay->since, stay->seconds);
      Count(region, stay->class_id,
            {.dwell_seconds = seconds - stay->seconds, .longest_dwell_seconds = seconds});
      stay->seconds = seconds;
    } else {
      stay = {object.track_class, object.last_seconds};
      Count(region, object.track_class, {.entered = 1, .occupancy = 1});
      events.push_back({Kind::kEnter, region, object.id, object.track_class});
    }
  }

  void Leave(int region, int64_t track_id, std::optional<Stay>& stay) {
    if (!stay) return;
    Count(region, stay->class_id, {.occupancy = -1});
    events.push_back({Kind::kLeave, region, track_id, stay->class_id, stay->seconds});
    stay.reset();
  }

  std::vector<Region> regions;
  std::vector<RegionCount> counts;
  std::map<int64_t, std::vector<Whereabouts>> tracks;  // By id, and then by region.
  std::vector<CountEvent> events;                      // During Update.
};

absl::StatusOr<Counter> Counter::Create(std::vector<Region> regions) {
  if (regions.size() > kMostRegions)
    return Invalid("there are over ", kMostRegions, " lines and zones.");
  std::set<std::string_view> names;
  for (const Region& region : regions) {
    LY_RETURN_IF_ERROR(About(region.name, CheckRegion(region)));
    if (!names.insert(region.name).second)
      return Invalid("two lines or zones are named '", region.name, "'. Rename one.");
  }
  return Counter(std::move(regions));
}

Counter::Counter(std::vector<Region> regions) : state_(std::make_unique<State>()) {
  state_->counts.resize(regions.size());
  state_->regions = std::move(regions);
}

Counter::Counter(Counter&&) noexcept = default;
Counter& Counter::operator=(Counter&&) noexcept = default;
Counter::~Counter() = default;

std::vector<CountEvent> Counter::Update(const TrackUpdate& tracks, ImageSize frame) {
  State& state = *state_;
  for (int i = 0; const Region& region : state.regions) {
    const std::vector<Point> pixels = region.PixelsIn(frame);
    for (const TrackedObject& object : tracks.visible) {
      Whereabouts& where =
          state.tracks.try_emplace(object.id, state.regions.size()).first->second[i];
      if (region.is_line()) {
        state.AtLine(i, pixels, object, where.crossing);
      } else {
        state.AtZone(i, pixels, object, where.stay);
      }
    }
    ++i;
  }
  for (const TrackedObject& object : tracks.ended) {
    const auto ended = state.tracks.extract(object.id);
    for (int i = 0; ended && i < std::ssize(ended.mapped()); ++i)
      state.Leave(i, object.id, ended.mapped()[i].stay);
  }
  return std::exchange(state.events, {});
}

const std::vector<Region>& Counter::regions() const { return state_->regions; }
const std::vector<RegionCount>& Counter::counts() const { return state_->counts; }

}  // namespace libreyolo
