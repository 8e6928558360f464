#include "libreyolo/options/tracker_keys.h"

#include <cmath>
#include <type_traits>

#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"

namespace libreyolo {
namespace {

constexpr TrackerKey kTrackerKeys[] = {
    {"tracker", &TrackerOptions::tracker, "Algorithm: bytetrack, botsort or ocsort."},
    {"track_high_thresh", &TrackerOptions::track_high_thresh,
     "Detections below this confidence only continue tracks.", 0, 1},
    {"track_low_thresh", &TrackerOptions::track_low_thresh,
     "Detections below this confidence are ignored.", 0, 1},
    {"new_track_thresh", &TrackerOptions::new_track_thresh, "Confidence needed to start a track.",
     0, 1},
    {"match_thresh", &TrackerOptions::match_thresh,
     "The highest cost of a match, 1 - IoU x confidence.", 0, 1},
    {"match_thresh_low", &TrackerOptions::match_thresh_low,
     "The same for a detection below track_high_thresh.", 0, 1},
    {"match_thresh_unconfirmed", &TrackerOptions::match_thresh_unconfirmed,
     "The same for a track that is not confirmed yet.", 0, 1},
    {"track_buffer", &TrackerOptions::track_buffer, "Frames for which a lost track is kept."},
    {"frame_rate", &TrackerOptions::frame_rate, "Scales track_buffer by frame_rate / 30.", 1e-12,
     1e6},
    {"fuse_score", &TrackerOptions::fuse_score,
     "Multiply a match's IoU by the detection's confidence."},
    {"minimum_consecutive_frames", &TrackerOptions::minimum_consecutive_frames,
     "Report a track after it is seen in this many frames.", 1},
    {"enable_cmc", &TrackerOptions::enable_cmc, "botsort: make up for the camera's motion."},
    {"cmc_method", &TrackerOptions::cmc_method,
     "botsort: how that is measured; only sparseOptFlow."},
    {"cmc_downscale", &TrackerOptions::cmc_downscale,
     "botsort: shrink frames by this to measure it.", 1, 64},
    {"det_thresh", &TrackerOptions::det_thresh, "ocsort: confidence needed to start a track.", 0,
     1},
    {"max_age", &TrackerOptions::max_age, "ocsort: frames for which a lost track is kept."},
    {"min_hits", &TrackerOptions::min_hits,
     "ocsort: report a track after this many matches in a row."},
    {"iou_threshold", &TrackerOptions::iou_threshold, "ocsort: the least IoU of a match.", 0, 1},
    {"delta_t", &TrackerOptions::delta_t, "ocsort: frames over which a direction is measured.", 1,
     1000},
    {"inertia", &TrackerOptions::inertia, "ocsort: weight of a track's direction in a match.", 0,
     1000},
    {"use_byte", &TrackerOptions::use_byte,
     "ocsort: let less confident detections continue tracks."},
};

template <class Value>
absl::Status CheckTrackerValue(const TrackerKey& key, const Value& value) {
  if constexpr (std::is_same_v<Value, int> || std::is_same_v<Value, double>) {
    if (value >= key.min && value <= key.max) return absl::OkStatus();
    if (key.max == TrackerKey().max) return Invalid(key.name, " must be ", key.min, " or more.");
    return Invalid(key.name, " is ", value, ". Use ", key.min, " to ", key.max, ".");
  }
  return absl::OkStatus();
}

}  // namespace

std::span<const TrackerKey> TrackerKeys() { return kTrackerKeys; }

absl::Status CheckTrackerOptions(const TrackerOptions& options) {
  for (const TrackerKey& key : kTrackerKeys)
    LY_RETURN_IF_ERROR(std::visit(
        [&](auto member) { return CheckTrackerValue(key, options.*member); }, key.member));
  if (options.tracker != "bytetrack" && options.tracker != "botsort" && options.tracker != "ocsort")
    return BlameOption("tracker", Invalid("there is no tracker '", options.tracker,
                                          "'. Use bytetrack, botsort or ocsort."));
  if (options.cmc_method != TrackerOptions().cmc_method)
    return Invalid("cmc_method is '", options.cmc_method, "'. Use sparseOptFlow.");
  if (options.track_high_thresh < options.track_low_thresh)
    return Invalid("track_high_thresh is below track_low_thresh. Raise it.");
  if (!(options.step_seconds > 0) || std::isinf(options.step_seconds))
    return Invalid("step_seconds must be above 0.");
  return absl::OkStatus();
}

}  // namespace libreyolo
