// The trackers and counters of the C API.
#include <algorithm>
#include <cmath>
#include <span>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/bindings/c/calls.h"
#include "libreyolo/counter.h"
#include "libreyolo/options/tracker_keys.h"

struct ly_tracker {
  libreyolo::Tracker tracker;
};

struct ly_tracks {
  libreyolo::TrackUpdate update;
};

struct ly_counter {
  libreyolo::Counter counter;
  std::vector<libreyolo::CountEvent> events;
};

namespace libreyolo {
namespace {

absl::Status ApplySetting(const ly_setting& setting, TrackerOptions& options) {
  const std::string_view name = setting.name ? setting.name : "";
  if (name == "step_seconds") {
    options.step_seconds = setting.value;
    return absl::OkStatus();
  }
  const std::span<const TrackerKey> keys = TrackerKeys();
  const auto key = std::ranges::find(keys, name, &TrackerKey::name);
  if (key == keys.end()) return Invalid("a tracker has no setting '", name, "'.");
  return std::visit(
      [&]<class Value>(Value TrackerOptions::* member) {
        if constexpr (std::is_arithmetic_v<Value>) {
          if (setting.value >= 0 && setting.value <= key->max &&
              static_cast<Value>(setting.value) == setting.value) {
            options.*member = static_cast<Value>(setting.value);
            return absl::OkStatus();
          }
        }
        return Invalid(name, " cannot be ", setting.value, ".");
      },
      key->member);
}

}  // namespace
}  // namespace libreyolo

using namespace libreyolo;

ly_status ly_tracker_create(const char* algorithm, const ly_setting* settings, size_t count,
                            ly_tracker** tracker) {
  return Produce<ly_tracker>(settings || count == 0, tracker, [&]() -> absl::StatusOr<ly_tracker> {
    TrackerOptions options;
    if (algorithm) options.tracker = algorithm;
    for (const ly_setting& setting : std::span(settings, count))
      LY_RETURN_IF_ERROR(ApplySetting(setting, options));
    LY_ASSIGN_OR_RETURN(Tracker made, Tracker::Create(options));
    return ly_tracker{std::move(made)};
  });
}

ly_status ly_tracker_update(ly_tracker* tracker, const ly_detection* detections, size_t count,
                            double seconds, const ly_image* frame, ly_tracks** tracks) {
  return Produce<ly_tracks>(
      tracker && (detections || count == 0), tracks, [&]() -> absl::StatusOr<ly_tracks> {
        std::vector<Detection> seen;
        for (const auto& [x1, y1, x2, y2, confidence, class_id] : std::span(detections, count))
          seen.push_back({{x1, y1, x2, y2}, confidence, class_id});
        TrackerFrame input = {seen, seconds};
        Image storage;
        if (frame) {
          LY_ASSIGN_OR_RETURN(input.image, ViewOf(*frame, storage));
        }
        return ly_tracks{tracker->tracker.Advance(input)};
      });
}

ly_status ly_tracker_end_all(ly_tracker* tracker, ly_tracks** tracks) {
  return Produce<ly_tracks>(tracker, tracks, [&] {
    return absl::StatusOr<ly_tracks>(ly_tracks{tracker->tracker.EndAll()});
  });
}

void ly_tracker_free(ly_tracker* tracker) { delete tracker; }

const ly_track* ly_tracks_visible(const ly_tracks* tracks, size_t* count) {
  return ListAsC<ly_track>(tracks ? &tracks->update.visible : nullptr, count);
}

const ly_track* ly_tracks_ended(const ly_tracks* tracks, size_t* count) {
  return ListAsC<ly_track>(tracks ? &tracks->update.ended : nullptr, count);
}

void ly_tracks_free(ly_tracks* tracks) { delete tracks; }

ly_status ly_counter_create(const ly_region* regions, size_t count, ly_counter** counter) {
  return Produce<ly_counter>(regions || count == 0, counter, [&]() -> absl::StatusOr<ly_counter> {
    std::vector<Region> all;
    for (const auto& [points, point_count] : std::span(regions, count)) {
      all.push_back({absl::StrCat("region ", all.size())});
      for (size_t i = 0; points && i < point_count; ++i)
        all.back().points.push_back({points[2 * i], points[2 * i + 1]});
    }
    LY_ASSIGN_OR_RETURN(Counter made, Counter::Create(std::move(all)));
    return ly_counter{std::move(made)};
  });
}

ly_status ly_counter_update(ly_counter* counter, const ly_tracks* tracks, int32_t width,
                            int32_t height) {
  return Attempt(counter && tracks, [&] {
    if (width < 1 || height < 1) return Invalid("the frame's size is ", width, "x", height, ".");
    counter->events = counter->counter.Update(tracks->update, {height, width});
    return absl::OkStatus();
  });
}

const ly_event* ly_counter_events(const ly_counter* counter, size_t* count) {
  return ListAsC<ly_event>(counter ? &counter->events : nullptr, count);
}

ly_tally ly_counter_tally(const ly_counter* counter, size_t region, int32_t class_id) {
  if (!counter || region >= counter->counter.counts().size()) return {};
  const RegionCount& count = counter->counter.counts()[region];
  const auto of_class = count.by_class.find(class_id);
  const auto [forward, backward, entered, occupancy, dwell, longest] =
      class_id == -1                     ? count.all
      : of_class != count.by_class.end() ? of_class->second
                                         : Tally();
  return {forward, backward, entered, occupancy, dwell, longest};
}

void ly_counter_free(ly_counter* counter) { delete counter; }
