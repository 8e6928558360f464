#include "tools/python/tracking.h"

#include <optional>
#include <string>
#include <tuple>

#include "libreyolo/counter.h"
#include "libreyolo/options/tracker_keys.h"
#include "tools/python/conversions.h"

namespace libreyolo {
namespace {

Tracker NewTracker(double step_seconds, const nb::dict& settings) {
  TrackerOptions options = {.step_seconds = step_seconds};
  const std::span<const TrackerKey> keys = TrackerKeys();
  for (const auto& [given, value] : settings) {
    const auto name = nb::cast<std::string>(given);
    const auto key = std::ranges::find(keys, name, &TrackerKey::name);
    if (key == keys.end())
      throw nb::type_error(("a tracker has no setting '" + name + "'").c_str());
    if (!std::visit([&](auto member) { return nb::try_cast(value, options.*member); }, key->member))
      throw nb::type_error((name + " has the wrong type. " + std::string(key->help)).c_str());
  }
  return Unlocked([&] { return Tracker::Create(options); });
}

nb::list TuplesOf(const std::vector<TrackedObject>& objects) {
  nb::list all;
  for (const TrackedObject& one : objects) {
    const auto [x1, y1, x2, y2] = one.detection.box;
    all.append(nb::make_tuple(one.id, one.index, nb::make_tuple(x1, y1, x2, y2),
                              one.detection.confidence, one.track_class, one.age, one.sightings,
                              one.first_seconds, one.last_seconds));
  }
  return all;
}

Counter NewCounter(
    const std::vector<std::tuple<std::string, std::vector<std::array<double, 2>>>>& given) {
  std::vector<Region> regions;
  for (const auto& [name, points] : given) {
    regions.push_back({name});
    for (const auto& [x, y] : points) regions.back().points.push_back({x, y});
  }
  return Unlocked([&] { return Counter::Create(regions); });
}

nb::list CountUpdate(Counter& counter, const TrackUpdate& tracks, Sides size) {
  if (size[0] < 1 || size[1] < 1)
    throw nb::value_error("the frame's shape must be its height and width");
  nb::list events;
  for (const CountEvent& event : counter.Update(tracks, {size[0], size[1]}))
    events.append(nb::make_tuple(NameOf(event.kind), counter.regions()[event.region].name,
                                 event.track_id, event.class_id, event.dwell_seconds));
  return events;
}

// For each region, of one class or else of all.
nb::list Tallies(const Counter& counter, std::optional<int> class_id) {
  nb::list all;
  for (RegionCount count : counter.counts()) {
    const auto [forward, backward, entered, occupancy, dwell, longest] =
        class_id ? count.by_class[*class_id] : count.all;
    all.append(nb::make_tuple(forward, backward, entered, occupancy, dwell, longest));
  }
  return all;
}

}  // namespace

// These keep the interpreter lock, which so guards their state.
void BindTracking(nb::module_& module) {
  nb::class_<TrackUpdate>(module, "TrackUpdate")
      .def("visible", [](const TrackUpdate& update) { return TuplesOf(update.visible); })
      .def("ended", [](const TrackUpdate& update) { return TuplesOf(update.ended); });
  nb::class_<Tracker>(module, "Tracker")
      .def_static("create", NewTracker)
      .def(
          "advance",
          [](Tracker& tracker, const Rows& rows, double seconds,
             const std::optional<Pixels>& pixels, bool bgr) {
            return tracker.Advance(
                {DetectionsOf(rows), seconds, pixels ? ViewOf(*pixels, bgr) : ImageView()});
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("end_all", &Tracker::EndAll);
  nb::class_<Counter>(module, "Counter")
      .def_static("create", NewCounter)
      .def("update", CountUpdate)
      .def("tallies", Tallies, nb::arg().none());
}

}  // namespace libreyolo
