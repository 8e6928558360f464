#include <algorithm>
#include <string>
#include <utility>

#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/status.h"
#include "libreyolo/tracker.h"
#include "tools/cli/commands.h"
#include "tools/cli/job.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/run_folder.h"

namespace libreyolo::cli {
namespace {

Options TrackerKeys() {
  return {{"tracker", Type::kText, "bytetrack", "Tracking algorithm; only bytetrack exists."},
          {"track_conf", Type::kNumber, "0.25",
           "Detections below this confidence only continue tracks.", 0, 1},
          {"new_track_thresh", Type::kNumber, "0.25", "Confidence needed to start a track.", 0, 1},
          {"match_thresh", Type::kNumber, "0.8",
           "The highest cost of a match, 1 - IoU x confidence.", 0, 1},
          {"track_buffer", Type::kInteger, "30",
           "Frames for which a lost track is kept; scaled by fps / 30 for images."},
          {"min_frames", Type::kInteger, "1",
           "Report a track after it is seen in this many frames.", 1},
          {"fps", Type::kNumber, "30", "The frame rate of a sequence of images.", 0.001, 1000},
          {"save_mot", Type::kFlag, "", "Save the tracks in MOT format, as --save also does."}};
}

// Images are the frames of one clip, named after their folder.
absl::Status JoinImages(const Arguments& arguments, Job& job) {
  const auto images = std::ranges::count(job.sources.items, Source::Kind::kImage, &Source::kind);
  if (images == 0) return absl::OkStatus();
  if (images < std::ssize(job.sources.items)) {
    return Fail(kConfigConflict, "The source mixes images with videos.",
                "Track videos, or one sequence of images.");
  }
  const std::string folder = job.sources.root.filename();
  job.frames.sequence = folder.empty() ? "sequence" : ShortEnoughForAName(folder);
  job.frames.sequence_fps = arguments.Number("fps");
  return absl::OkStatus();
}

// As in Python, it counts frames at 30 a second for a sequence of images, and any frame for a
// video.
int TrackBuffer(const Arguments& arguments, const Job& job) {
  const int frames = arguments.Integer("track_buffer");
  if (job.frames.sequence.empty()) return frames;
  const double rate = arguments.Number("fps") / arguments.Integer("vid_stride");
  return static_cast<int>(std::min(frames * rate / 30, 1e9));
}

absl::Status RunTrack(const Arguments& arguments, Console& console) {
  if (arguments.Text("tracker") != "bytetrack") {
    return Fail(kConfigUnsupported, "There is no tracker '" + arguments.Text("tracker") + "'.",
                "Use bytetrack.");
  }
  Job job = {
      .outputs = {.mot = arguments.Flag("save_mot") || arguments.Flag("save"), .tracking = true}};
  LY_ASSIGN_OR_RETURN(job.sources, ReadSources(arguments, Order::kNatural));
  LY_RETURN_IF_ERROR(JoinImages(arguments, job));
  // `conf` has removed what is too doubtful already.
  const TrackerOptions options = {.track_high_thresh = arguments.Number("track_conf"),
                                  .track_low_thresh = 0,
                                  .new_track_thresh = arguments.Number("new_track_thresh"),
                                  .match_thresh = arguments.Number("match_thresh"),
                                  .track_buffer = TrackBuffer(arguments, job),
                                  .minimum_consecutive_frames = arguments.Integer("min_frames")};
  LY_ASSIGN_OR_RETURN(Tracker tracker, WithCode(kConfigRangeError, Tracker::Create(options)));
  std::string clip;
  job.refine = [&](Frame& frame) {
    if (std::exchange(clip, frame.clip) != frame.clip) tracker = *Tracker::Create(options);
    for (const Track& track : tracker.Update(std::exchange(frame.results.detections, {}))) {
      frame.results.detections.push_back(track.detection);
      frame.track_ids.push_back(track.id);
    }
  };
  return RunJob(std::move(job), arguments, console);
}

}  // namespace

Command TrackCommand() {
  const Option source = {.key = "source",
                         .help = "Videos, a stream, a camera number or a folder of frames.",
                         .required = true};
  return {
      .name = "track",
      .summary = "Follow objects through a video, and give each an id.",
      .example = "model=LibreYOLOXn.pt source=traffic.mp4 classes=car save=true",
      .options = Joined(
          {{source},
           Unlisting({"task"}, ModelKeys("yolox-s")),
           ListingOnly(
               {"imgsz", "classes", "conf", "iou", "max_det", "agnostic_nms", "text_threshold"},
               PredictionKeys({.conf = 0.1})),
           TrackerKeys(),
           Unlisting({"save_polygons", "detector", "face_detector", "boxes", "points", "labels"},
                     JobKeys()),
           RunFolderKeys("runs/track", "track")}),
      .run = RunTrack};
}

}  // namespace libreyolo::cli
