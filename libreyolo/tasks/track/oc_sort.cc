// OC-SORT trusts where an object was last seen over where its filter expects it, and prefers
// matches that keep the object's direction.
#include <algorithm>
#include <cmath>
#include <deque>
#include <numbers>
#include <numeric>
#include <optional>
#include <utility>

#include "libreyolo/tasks/track/assignment.h"
#include "libreyolo/tasks/track/linker.h"
#include "libreyolo/tasks/track/matching.h"
#include "libreyolo/tasks/track/motion.h"

namespace libreyolo {
namespace {

// A unit vector, or zero.
Point HeadingBetween(const Box& from, const Box& to) {
  const Point a = CentreOf(from), b = CentreOf(to);
  const double length = std::sqrt((b.x - a.x) * (b.x - a.x) + (b.y - a.y) * (b.y - a.y)) + 1e-6;
  return {(b.x - a.x) / length, (b.y - a.y) / length};
}

class SightedTrack {
 public:
  SightedTrack(int64_t id, const Box& box, int detection, int64_t frame)
      : id(id), detection(detection), last_frame(frame), motion_(MotionKind::kAreaAndAspect, box) {}

  void Predict(int steps) {
    for (int step = 0; step < steps; ++step) motion_.Predict();
    if (misses++ > 0) streak = 0;
  }

  Box expected() const { return motion_.box(); }
  // The box that started the track is no sighting.
  Box last_seen() const { return sightings_.empty() ? Box() : sightings_.back().box; }

  // From -1/2 for a box that lies behind the track's direction, to 1/2 for one straight ahead.
  double Alignment(const Box& box, int64_t frame, int span) const {
    if (sightings_.empty()) return 0;
    const Point way = HeadingBetween(SeenBefore(frame, span), box);
    const double angle = std::acos(std::clamp(heading_.x * way.x + heading_.y * way.y, -1.0, 1.0));
    return (std::numbers::pi / 2 - angle) / std::numbers::pi;
  }

  void Continue(const Box& box, int index, int64_t frame, int span) {
    if (!sightings_.empty()) heading_ = HeadingBetween(SeenBefore(frame, span), box);
    if (misses > 1 && !sightings_.empty()) RetraceGap(box, frame - last_frame);
    motion_.Correct(box);
    motion_when_seen_ = motion_;
    sightings_.push_back({frame, box});
    while (sightings_.front().frame < frame - span) sightings_.pop_front();
    detection = index;
    last_frame = frame;
    misses = 0;
    ++streak;
  }

  int64_t id;
  int detection;  // Its index in `last_frame`.
  int64_t last_frame;
  int misses = 0;      // The inputs since then.
  int64_t streak = 0;  // Its matches in a row.

 private:
  struct Sighting {
    int64_t frame;
    Box box;
  };

  // The oldest sighting of the last `span` frames, or else the latest.
  const Box& SeenBefore(int64_t frame, int span) const {
    const auto recent = std::ranges::lower_bound(sightings_, frame - span, {}, &Sighting::frame);
    return (recent == sightings_.end() ? sightings_.back() : *recent).box;
  }

  // The filter drifted while the object was hidden. This runs it again along a straight path.
  void RetraceGap(const Box& to, int64_t frames) {
    const Box from = last_seen();
    motion_ = motion_when_seen_;
    for (int64_t i = 1; i <= frames; ++i) {
      const float share = static_cast<float>(i) / static_cast<float>(frames);
      motion_.Predict();
      motion_.Correct({std::lerp(from.x1, to.x1, share), std::lerp(from.y1, to.y1, share),
                       std::lerp(from.x2, to.x2, share), std::lerp(from.y2, to.y2, share)});
    }
  }

  BoxMotion motion_, motion_when_seen_ = motion_;
  std::deque<Sighting> sightings_;
  Point heading_;
};

class OcSort final : public Linker {
 public:
  explicit OcSort(TrackerOptions options) : options_(std::move(options)) {}

  void Clear() override { tracks_.clear(); }

  Links Link(const LinkerInput& input) override {
    ++inputs_;
    frame_ += input.steps;
    detections_ = input.detections;
    Links links = {std::vector<int64_t>(detections_.size())};
    std::vector<int> confident, doubtful;
    for (int i = 0; i < std::ssize(detections_); ++i) {
      const double confidence = detections_[i].confidence;
      if (confidence > options_.det_thresh) confident.push_back(i);
      if (confidence > kLeastConfidence && confidence < options_.det_thresh) doubtful.push_back(i);
    }
    for (SightedTrack& track : tracks_) track.Predict(input.steps);
    End(links, [](const SightedTrack& track) { return !IsProperBox(track.expected()); });

    MatchByMotion(confident);
    if (options_.use_byte) MatchRest(doubtful, &SightedTrack::expected);
    MatchRest(confident, &SightedTrack::last_seen);
    for (const int i : confident) tracks_.emplace_back(++last_id_, detections_[i].box, i, frame_);

    for (const SightedTrack& track : tracks_) {
      if (track.misses == 0 && (track.streak >= options_.min_hits || inputs_ <= options_.min_hits))
        links.ids[track.detection] = track.id;
    }
    End(links,
        [&](const SightedTrack& track) { return frame_ - track.last_frame > options_.max_age; });
    return links;
  }

 private:
  static constexpr double kLeastConfidence = 0.1;
  // OC-SORT weighs every pair, even of boxes far apart. Above this, only those that meet are
  // weighed.
  static constexpr size_t kMostDensePairs = 250'000;

  template <class Predicate>
  void End(Links& links, Predicate is_over) {
    for (const SightedTrack& track : tracks_) {
      if (is_over(track)) links.ended.push_back(track.id);
    }
    std::erase_if(tracks_, is_over);
  }

  std::vector<Box> BoxesOf(std::span<const int> candidates) const {
    std::vector<Box> boxes;
    for (const int i : candidates) boxes.push_back(detections_[i].box);
    return boxes;
  }

  // An empty box stands for each track that is matched already.
  std::vector<Box> OpenTracks(Box (SightedTrack::*box)() const) const {
    std::vector<Box> boxes;
    boxes.reserve(tracks_.size());
    for (const SightedTrack& track : tracks_)
      boxes.push_back(track.misses > 0 ? (track.*box)() : Box());
    return boxes;
  }

  void Continue(int track, int detection) {
    tracks_[track].Continue(detections_[detection].box, detection, frame_, options_.delta_t);
  }

  // Leaves in `candidates` those that got no track, and after them those whose track was too far.
  // New tracks are numbered in that order.
  void MatchByMotion(std::vector<int>& candidates) {
    const std::vector<Box> seen = BoxesOf(candidates),
                           expected = OpenTracks(&SightedTrack::expected);
    std::vector<int> too_far;
    for (const Pairing& pair : PairingsByMotion(candidates, seen, expected)) {
      const int detection = std::exchange(candidates[pair.row], kUnassigned);
      if (ExactIou(seen[pair.row], expected[pair.column]) < options_.iou_threshold) {
        too_far.push_back(detection);
      } else {
        Continue(pair.column, detection);
      }
    }
    std::erase(candidates, kUnassigned);
    candidates.insert(candidates.end(), too_far.begin(), too_far.end());
  }

  std::vector<Pairing> PairingsByMotion(std::span<const int> candidates, std::span<const Box> seen,
                                        std::span<const Box> expected) const {
    const int rows = static_cast<int>(seen.size()), columns = static_cast<int>(expected.size());
    std::vector<Pairing> pairs = OverlappingPairs(seen, expected), close = pairs;
    std::erase_if(close, [&](const Pairing& pair) { return pair.gain <= options_.iou_threshold; });
    const bool without_rivals = BestPairings(close, rows, columns).size() == close.size();
    if (!close.empty() && without_rivals) return close;

    const auto gain = [&](int row, int column) {
      const double alignment = tracks_[column].Alignment(seen[row], frame_, options_.delta_t);
      return ExactIou(seen[row], expected[column]) +
             alignment * options_.inertia * detections_[candidates[row]].confidence;
    };
    if (seen.size() * expected.size() > kMostDensePairs) {
      for (Pairing& pair : pairs) pair.gain = gain(pair.row, pair.column);
      return BestPairings(pairs, rows, columns);
    }
    std::vector<double> costs;
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) costs.push_back(-gain(row, column));
    }
    pairs.clear();
    for (int row = 0; const int column : CheapestAssignment(costs, rows, columns)) {
      if (column != kUnassigned) pairs.push_back({row, column});
      ++row;
    }
    return pairs;
  }

  // If any match, leaves the other `candidates` in order.
  void MatchRest(std::vector<int>& candidates, Box (SightedTrack::*box)() const) {
    const std::vector<Pairing> pairs = OverlappingPairs(BoxesOf(candidates), OpenTracks(box));
    if (std::ranges::none_of(
            pairs, [&](const Pairing& pair) { return pair.gain > options_.iou_threshold; }))
      return;
    for (const auto& [row, column, iou] : BestPairings(pairs, static_cast<int>(candidates.size()),
                                                       static_cast<int>(tracks_.size()))) {
      if (iou >= options_.iou_threshold)
        Continue(column, std::exchange(candidates[row], kUnassigned));
    }
    std::erase(candidates, kUnassigned);
    std::ranges::sort(candidates);
  }

  const TrackerOptions options_;
  std::vector<SightedTrack> tracks_;
  std::span<const Detection> detections_;  // During Link.
  int64_t inputs_ = 0, frame_ = 0, last_id_ = 0;
};

}  // namespace

std::unique_ptr<Linker> NewOcSort(const TrackerOptions& options) {
  return std::make_unique<OcSort>(options);
}

}  // namespace libreyolo
