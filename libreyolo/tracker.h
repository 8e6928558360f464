// Follows objects from frame to frame with ByteTrack (Zhang et al., ECCV 2022), BoT-SORT (Aharon et
// al., 2022) or OC-SORT (Cao et al., CVPR 2023).
//
//   absl::StatusOr<libreyolo::Tracker> tracker = libreyolo::Tracker::Create();
//   for (const libreyolo::ImageView& frame : frames) {
//     absl::StatusOr<libreyolo::Results> results = model.Predict(frame, {.conf = 0.1});
//     Show(tracker->Advance({results->detections}).visible);
//   }
#ifndef LIBREYOLO_TRACKER_H_
#define LIBREYOLO_TRACKER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

// The names and defaults are Python LibreYOLO's. Thresholds lie in 0..1.
struct TrackerOptions {
  // For ByteTrack and BoT-SORT.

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
  // Scales `track_buffer` by frame_rate / 30.
  double frame_rate = 30;

  // For BoT-SORT: follows the camera's own motion, in frames shrunk by `cmc_downscale`.
  bool enable_cmc = true;
  std::string cmc_method = "sparseOptFlow";  // There is no other.
  int cmc_downscale = 2;

  // For OC-SORT.

  double det_thresh = 0.25;    // Only more confident detections start tracks.
  int max_age = 30;            // The frames for which a lost track is kept.
  int min_hits = 3;            // A track is reported after so many matches in a row.
  double iou_threshold = 0.3;  // The least IoU of a match.
  int delta_t = 3;             // A track's direction is measured over so many frames.
  double inertia = 0.2;        // How much a match gains from continuing in that direction.
  bool use_byte = false;       // Lets less confident detections, above 0.1, keep up tracks.

  // For all.

  std::string tracker = "bytetrack";  // Or "botsort" or "ocsort".
  // The usual time between frames. A frame that comes n times as late counts as n frames.
  double step_seconds = 1.0 / 30;
};

struct Track {
  int64_t id = 0;  // From 1, in order of appearance.
  Detection detection;
};

struct TrackerFrame {
  std::span<const Detection> detections;
  std::optional<double> seconds;  // On any steady clock. Without it, one step has passed.
  // The frame's pixels. Without them, BoT-SORT takes the camera to stand still.
  ImageView image;
};

struct TrackedObject {
  int64_t id = 0;       // From 1, in order of appearance.
  Detection detection;  // The latest.
  // The place of that in its frame's detections, and so of its mask, keypoints or rotated box.
  int index = 0;
  int track_class = 0;  // The class whose confidences add up highest over the track's life.
  int64_t age = 0;      // The frames from its first report to its latest.
  int64_t sightings = 0;
  double first_seconds = 0, last_seconds = 0;
};

struct TrackUpdate {
  double seconds = 0;
  std::vector<TrackedObject> visible;  // In the order of their detections.
  std::vector<TrackedObject> ended;    // As they were last seen. Their ids never come back.
};

// Use one for each video, from one thread at a time.
class Tracker {
 public:
  // Bad options fail with InvalidArgument.
  static absl::StatusOr<Tracker> Create(const TrackerOptions& options = {});

  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  ~Tracker();

  // Takes the next frame, even if it has no detections. Classes play no part in matching. Boxes
  // that are empty or not finite are left out. A gap of over 300 steps ends all tracks.
  TrackUpdate Advance(const TrackerFrame& frame);
  // The short form of Advance: the detections that belong to a track, in their order.
  std::vector<Track> Update(std::span<const Detection> detections);
  // Ends all tracks, as after a cut. Later tracks get new ids.
  TrackUpdate EndAll();

 private:
  class State;
  explicit Tracker(const TrackerOptions& options);

  std::unique_ptr<State> state_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TRACKER_H_
