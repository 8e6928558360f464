// Follows objects from frame to frame with ByteTrack (Zhang et al., ECCV 2022).
//
//   absl::StatusOr<libreyolo::Tracker> tracker = libreyolo::Tracker::Create();
//   for (const libreyolo::ImageView& frame : frames) {
//     absl::StatusOr<libreyolo::Results> results = model.Predict(frame, {.conf = 0.1});
//     for (const libreyolo::Track& track : tracker->Update(results->detections)) Show(track);
//   }
#ifndef LIBREYOLO_TRACKER_H_
#define LIBREYOLO_TRACKER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"

namespace libreyolo {

// The names and defaults are those of Python's TrackConfig. Thresholds lie in 0..1.
struct TrackerOptions {
  // Detections at least this confident are matched first, to any track.
  double track_high_thresh = 0.25;
  // Less confident ones, down to this, only keep up tracks that were seen in the previous frame.
  double track_low_thresh = 0.1;
  // The confidence that a detection needs to start a track.
  double new_track_thresh = 0.25;
  // The highest cost, 1 - IoU, of a match: with a confident detection, with a less confident one,
  // and of a track that has been seen only once while `minimum_consecutive_frames` asks for more.
  double match_thresh = 0.8;
  double match_thresh_low = 0.5;
  double match_thresh_unconfirmed = 0.7;
  // The frames for which a lost track is kept.
  int track_buffer = 30;
  // Multiplies the IoU of a confident detection by its confidence.
  bool fuse_score = true;
  // A track is reported once it has been seen in this many frames.
  int minimum_consecutive_frames = 1;
};

struct Track {
  int64_t id = 0;  // From 1, in order of appearance.
  Detection detection;
};

// Use one for each video, from one thread at a time.
class Tracker {
 public:
  // Bad options fail with InvalidArgument.
  static absl::StatusOr<Tracker> Create(const TrackerOptions& options = {});

  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  ~Tracker();

  // Takes the detections of the next frame, even if there are none. Returns those that belong to a
  // track, in their order. Classes play no part. Boxes that are empty or not finite are left out.
  std::vector<Track> Update(std::span<const Detection> detections);

 private:
  class State;
  explicit Tracker(const TrackerOptions& options);

  std::unique_ptr<State> state_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TRACKER_H_
