// ByteTrack matches the confident detections first, and lets the others keep up the remaining
// tracks.
#include <algorithm>
#include <utility>

#include "libreyolo/tasks/track/assignment.h"
#include "libreyolo/tasks/track/linker.h"
#include "libreyolo/tasks/track/matching.h"
#include "libreyolo/tasks/track/motion.h"

namespace libreyolo {
namespace {

class ByteTrack final : public Linker {
 public:
  explicit ByteTrack(TrackerOptions options)
      : options_(std::move(options)), is_botsort_(options_.tracker == "botsort") {}

  void Clear() override { objects_.clear(); }

  Links Link(const LinkerInput& input) override {
    const bool is_first = frame_ == 0;
    frame_ += input.steps;
    detections_ = input.detections;
    std::vector<int> confident, doubtful;
    for (int i = 0; i < std::ssize(detections_); ++i) {
      const float confidence = detections_[i].confidence;
      if (confidence >= options_.track_low_thresh)
        (confidence >= options_.track_high_thresh ? confident : doubtful).push_back(i);
    }
    for (Object& object : objects_) {
      if (object.misses++ > 0) object.motion.HoldSize();
      for (int step = 0; step < input.steps; ++step) object.motion.Predict();
      if (is_botsort_) object.motion.FollowCamera(input.camera);
    }

    const bool fuse = options_.fuse_score;
    Match(confident, options_.match_thresh, fuse, [](const Object& o) { return o.confirmed; });
    Match(doubtful, options_.match_thresh_low, false,
          [](const Object& o) { return o.confirmed && o.misses == 1; });
    Match(confident, options_.match_thresh_unconfirmed, fuse,
          [](const Object& o) { return !o.confirmed; });
    ConfirmAndExpire();
    for (const int i : confident) {
      if (detections_[i].confidence >= options_.new_track_thresh) Start(i, is_first);
    }
    DropDuplicates();
    return Collect();
  }

 private:
  // A lost track and a visible one that overlap by more than this follow the same object.
  static constexpr double kSameObjectIou = 0.85;

  struct Object {
    int64_t id;  // BoT-SORT gives one only when it confirms the track.
    BoxMotion motion;
    int64_t first_frame, last_frame;  // In which it was seen.
    int detection;                    // Its index in `last_frame`.
    bool confirmed;
    int64_t sightings = 1;
    int misses = 0;  // The inputs since it was seen.
    bool dropped = false;

    int64_t age() const { return last_frame - first_frame; }
  };

  // Matches the objects that `takes_part` picks with `candidates`, and removes those that matched.
  template <class Predicate>
  void Match(std::vector<int>& candidates, double max_cost, bool fuse, Predicate takes_part) {
    std::vector<Object*> rows;
    std::vector<Box> expected, seen;
    for (Object& object : objects_) {
      if (!takes_part(object)) continue;
      rows.push_back(&object);
      expected.push_back(object.motion.box());
    }
    seen.reserve(candidates.size());
    for (const int i : candidates) seen.push_back(detections_[i].box);
    std::vector<Pairing> pairs = OverlappingPairs(expected, seen);
    for (Pairing& pair : pairs)
      pair.gain *= fuse ? detections_[candidates[pair.column]].confidence : 1;
    for (const Pairing& pair :
         BestPairings(pairs, static_cast<int>(rows.size()), static_cast<int>(seen.size()))) {
      if (1 - pair.gain <= max_cost)
        Continue(*rows[pair.row], std::exchange(candidates[pair.column], kUnassigned));
    }
    std::erase(candidates, kUnassigned);
    if (max_cost < 1) return;
    // At the highest cost, boxes need not even meet.
    auto next = candidates.begin();
    for (Object* object : rows) {
      if (object->misses > 0 && next != candidates.end()) Continue(*object, *next++);
    }
    candidates.erase(candidates.begin(), next);
  }

  void Continue(Object& object, int detection) const {
    object.motion.Correct(detections_[detection].box);
    object.detection = detection;
    object.last_frame = frame_;
    object.misses = 0;
    ++object.sightings;
  }

  void ConfirmAndExpire() {
    const double buffer = options_.track_buffer * options_.frame_rate / 30;
    for (Object& object : objects_) {
      if (object.confirmed) {
        // It can always be found again in the input after the one that missed it.
        object.dropped =
            object.misses > 1 && static_cast<double>(frame_ - object.last_frame) > buffer;
      } else if (object.misses > 0) {
        object.dropped = true;
      } else if (!is_botsort_ || object.sightings >= options_.minimum_consecutive_frames) {
        object.confirmed = true;
        if (is_botsort_) object.id = ++last_id_;
      }
    }
  }

  void Start(int detection, bool in_first_frame) {
    const bool confirmed = is_botsort_ ? in_first_frame : options_.minimum_consecutive_frames == 1;
    const BoxMotion motion(is_botsort_ ? MotionKind::kWidthAndHeight : MotionKind::kAspectAndHeight,
                           detections_[detection].box);
    objects_.push_back(
        {confirmed || !is_botsort_ ? ++last_id_ : 0, motion, frame_, frame_, detection, confirmed});
  }

  // If a visible track and a lost track cover the same object, keeps the one followed for longer.
  void DropDuplicates() {
    std::vector<Box> visible(objects_.size()), lost(objects_.size());
    for (size_t i = 0; i < objects_.size(); ++i) {
      if (!objects_[i].dropped)
        (objects_[i].misses == 0 ? visible : lost)[i] = objects_[i].motion.box();
    }
    for (const auto& [row, column, iou] : OverlappingPairs(visible, lost)) {
      if (iou > kSameObjectIou)
        objects_[objects_[row].age() >= objects_[column].age() ? column : row].dropped = true;
    }
  }

  Links Collect() {
    Links links = {std::vector<int64_t>(detections_.size())};
    for (const Object& object : objects_) {
      if (object.dropped) {
        links.ended.push_back(object.id);
      } else if (object.misses == 0 &&
                 (is_botsort_ || object.sightings >= options_.minimum_consecutive_frames)) {
        links.ids[object.detection] = object.id;
      }
    }
    std::erase_if(objects_, [](const Object& object) { return object.dropped; });
    return links;
  }

  const TrackerOptions options_;
  const bool is_botsort_;
  std::vector<Object> objects_;
  std::span<const Detection> detections_;  // During Link.
  int64_t frame_ = 0, last_id_ = 0;
};

}  // namespace

std::unique_ptr<Linker> NewByteTrack(const TrackerOptions& options) {
  return std::make_unique<ByteTrack>(options);
}

}  // namespace libreyolo
