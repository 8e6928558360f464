#include "libreyolo/tracker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/tasks/detect/nms.h"
#include "libreyolo/tasks/track/assignment.h"
#include "libreyolo/tasks/track/motion.h"

namespace libreyolo {
namespace {

// A lost track and a visible one that overlap by more than this follow the same object.
constexpr float kSameObjectIou = 0.85f;

struct Object {
  int64_t id;
  BoxMotion motion;
  int64_t first_frame, last_frame;  // In which it was seen.
  int detection;                    // Its index in `last_frame`.
  int64_t sightings = 1;
  bool dropped = false;

  int64_t age() const { return last_frame - first_frame; }
};

double Overlap(const Box& a, const Box& b) {
  const float iou = Iou(a, b);
  return std::isfinite(iou) ? iou : 0;
}

}  // namespace

class Tracker::State {
 public:
  explicit State(const TrackerOptions& options) : options_(options) {}

  std::vector<Track> Update(std::span<const Detection> detections) {
    ++frame_;
    detections_ = detections;
    std::vector<int> confident, doubtful;
    for (int i = 0; i < std::ssize(detections); ++i) {
      const auto& [box, confidence, class_id] = detections[i];
      const bool usable =
          box.width() > 0 && box.height() > 0 && std::isfinite(box.width() * box.height());
      if (!(usable && confidence >= options_.track_low_thresh && confidence < HUGE_VALF)) continue;
      (confidence >= options_.track_high_thresh ? confident : doubtful).push_back(i);
    }
    for (Object& object : objects_) {
      if (Absence(object) > 1) object.motion.HoldHeight();
      object.motion.Predict();
    }

    const bool fuse = options_.fuse_score;
    Match(confident, options_.match_thresh, fuse, [&](const Object& o) { return !Tentative(o); });
    Match(doubtful, options_.match_thresh_low, false,
          [&](const Object& o) { return !Tentative(o) && Absence(o) == 1; });
    Match(confident, options_.match_thresh_unconfirmed, fuse,
          [&](const Object& o) { return Tentative(o); });

    // A track can always be found again in the frame after the one that missed it.
    std::erase_if(objects_, [&](const Object& object) {
      return Absence(object) > (Tentative(object) ? 0 : std::max(options_.track_buffer, 1));
    });
    for (const int i : confident) {
      if (detections[i].confidence < options_.new_track_thresh) continue;
      objects_.push_back({++last_id_, BoxMotion(detections[i].box), frame_, frame_, i});
    }
    DropDuplicates();
    return Visible();
  }

 private:
  int64_t Absence(const Object& object) const { return frame_ - object.last_frame; }

  bool Tentative(const Object& object) const {
    return object.sightings == 1 && options_.minimum_consecutive_frames > 1;
  }

  // Matches the objects that `takes_part` picks with `candidates`, and removes those that matched.
  template <class Predicate>
  void Match(std::vector<int>& candidates, double max_cost, bool fuse, Predicate takes_part) {
    std::vector<Object*> rows;
    std::vector<double> costs;
    for (Object& object : objects_) {
      if (!takes_part(object)) continue;
      rows.push_back(&object);
      const Box expected = object.motion.box();
      for (const int i : candidates) {
        const Detection& detection = detections_[i];
        costs.push_back(1 - Overlap(expected, detection.box) * (fuse ? detection.confidence : 1));
      }
    }
    const int columns = static_cast<int>(candidates.size());
    const std::vector<int> column_of =
        CheapestAssignment(costs, static_cast<int>(rows.size()), columns);
    for (size_t row = 0; row < rows.size(); ++row) {
      const int column = column_of[row];
      if (column == kUnassigned || costs[row * columns + column] > max_cost) continue;
      Object& object = *rows[row];
      object.detection = std::exchange(candidates[column], kUnassigned);
      object.motion.Correct(detections_[object.detection].box);
      object.last_frame = frame_;
      ++object.sightings;
    }
    std::erase(candidates, kUnassigned);
  }

  // If a visible track and a lost track cover the same object, keeps the one followed for longer.
  void DropDuplicates() {
    for (Object& visible : objects_) {
      if (Absence(visible) > 0) continue;
      const Box box = visible.motion.box();
      for (Object& lost : objects_) {
        if (Absence(lost) == 0 || Overlap(box, lost.motion.box()) <= kSameObjectIou) continue;
        (visible.age() >= lost.age() ? lost : visible).dropped = true;
      }
    }
    std::erase_if(objects_, [](const Object& object) { return object.dropped; });
  }

  std::vector<Track> Visible() const {
    std::vector<Track> tracks(detections_.size());
    for (const Object& object : objects_) {
      if (Absence(object) > 0 || object.sightings < options_.minimum_consecutive_frames) continue;
      tracks[object.detection] = {object.id, detections_[object.detection]};
    }
    std::erase_if(tracks, [](const Track& track) { return track.id == 0; });
    return tracks;
  }

  const TrackerOptions options_;
  std::vector<Object> objects_;
  std::span<const Detection> detections_;  // During Update.
  int64_t frame_ = 0, last_id_ = 0;
};

absl::StatusOr<Tracker> Tracker::Create(const TrackerOptions& options) {
  for (const auto& [name, value] :
       {std::pair("track_high_thresh", options.track_high_thresh),
        {"track_low_thresh", options.track_low_thresh},
        {"new_track_thresh", options.new_track_thresh},
        {"match_thresh", options.match_thresh},
        {"match_thresh_low", options.match_thresh_low},
        {"match_thresh_unconfirmed", options.match_thresh_unconfirmed}}) {
    if (!(value >= 0 && value <= 1)) {
      return absl::InvalidArgumentError(absl::StrCat(name, " is ", value, ". Use 0 to 1."));
    }
  }
  if (options.track_high_thresh < options.track_low_thresh) {
    return absl::InvalidArgumentError("track_high_thresh is below track_low_thresh. Raise it.");
  }
  if (options.track_buffer < 0)
    return absl::InvalidArgumentError("track_buffer must be 0 or more.");
  if (options.minimum_consecutive_frames < 1) {
    return absl::InvalidArgumentError("minimum_consecutive_frames must be 1 or more.");
  }
  return Tracker(options);
}

Tracker::Tracker(const TrackerOptions& options) : state_(std::make_unique<State>(options)) {}
Tracker::Tracker(Tracker&&) noexcept = default;
Tracker& Tracker::operator=(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

std::vector<Track> Tracker::Update(std::span<const Detection> detections) {
  return state_->Update(detections);
}

}  // namespace libreyolo
