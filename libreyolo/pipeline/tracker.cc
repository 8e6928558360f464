#include "libreyolo/tracker.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "libreyolo/base/status.h"
#include "libreyolo/options/tracker_keys.h"
#include "libreyolo/tasks/track/camera_motion.h"
#include "libreyolo/tasks/track/linker.h"
#include "libreyolo/tasks/track/matching.h"

namespace libreyolo {

class Tracker::State {
 public:
  explicit State(const TrackerOptions& options)
      : step_seconds_(options.step_seconds),
        linker_(options.tracker == "ocsort" ? NewOcSort(options) : NewByteTrack(options)) {
    if (options.tracker == "botsort" && options.enable_cmc) camera_.emplace(options.cmc_downscale);
  }

  TrackUpdate Advance(const TrackerFrame& frame) {
    const bool is_first = frame_ == 0;
    const double expected = is_first ? 0 : seconds_ + step_seconds_;
    const double seconds =
        frame.seconds && std::isfinite(*frame.seconds) ? *frame.seconds : expected;
    const double steps =
        is_first ? 1 : std::max(std::round((seconds - seconds_) / step_seconds_), 1.0);
    TrackUpdate update = steps > kMostSteps ? EndAll() : TrackUpdate();
    update.seconds = seconds_ = seconds;

    std::vector<Detection> usable;
    std::vector<int> indices;
    for (int i = 0; const Detection& detection : frame.detections) {
      if (IsProperBox(detection.box) && std::isfinite(detection.confidence)) {
        usable.push_back(detection);
        indices.push_back(i);
      }
      ++i;
    }
    LinkerInput input = {usable, static_cast<int>(std::min(steps, kMostSteps))};
    if (camera_ && ValidateImage(frame.image).ok()) input.camera = camera_->To(frame.image);
    frame_ += input.steps;
    const Links links = linker_->Link(input);
    for (size_t i = 0; i < usable.size(); ++i) {
      if (links.ids[i] != 0) update.visible.push_back(Note(links.ids[i], usable[i], indices[i]));
    }
    for (const int64_t id : links.ended) {
      if (const auto ended = histories_.extract(id)) update.ended.push_back(ended.mapped().object);
    }
    return update;
  }

  TrackUpdate EndAll() {
    linker_->Clear();
    TrackUpdate update = {.seconds = seconds_};
    for (const auto& [id, history] : std::exchange(histories_, {}))
      update.ended.push_back(history.object);
    return update;
  }

 private:
  static constexpr double kMostSteps = 300;

  struct History {
    TrackedObject object;
    int64_t first_frame = 0;
    std::map<int, double> votes;  // By class.
  };

  const TrackedObject& Note(int64_t id, const Detection& detection, int index) {
    auto& [object, first_frame, votes] = histories_[id];
    if (object.sightings == 0) {
      object = {.id = id, .track_class = detection.class_id, .first_seconds = seconds_};
      first_frame = frame_;
    }
    votes[detection.class_id] += detection.confidence;
    if (votes[detection.class_id] > votes[object.track_class])
      object.track_class = detection.class_id;
    object.detection = detection;
    object.index = index;
    object.age = frame_ - first_frame;
    object.last_seconds = seconds_;
    ++object.sightings;
    return object;
  }

  const double step_seconds_;
  const std::unique_ptr<Linker> linker_;
  std::optional<CameraMotion> camera_;
  std::map<int64_t, History> histories_;  // Of the tracks that were reported and have not ended.
  int64_t frame_ = 0;
  double seconds_ = 0;
};

absl::StatusOr<Tracker> Tracker::Create(const TrackerOptions& options) {
  LY_RETURN_IF_ERROR(CheckTrackerOptions(options));
  return Tracker(options);
}

Tracker::Tracker(const TrackerOptions& options) : state_(std::make_unique<State>(options)) {}
Tracker::Tracker(Tracker&&) noexcept = default;
Tracker& Tracker::operator=(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

TrackUpdate Tracker::Advance(const TrackerFrame& frame) { return state_->Advance(frame); }
TrackUpdate Tracker::EndAll() { return state_->EndAll(); }

std::vector<Track> Tracker::Update(std::span<const Detection> detections) {
  const TrackUpdate update = Advance({detections});
  std::vector<Track> tracks;
  tracks.reserve(update.visible.size());
  for (const TrackedObject& object : update.visible)
    tracks.push_back({object.id, object.detection});
  return tracks;
}

}  // namespace libreyolo
