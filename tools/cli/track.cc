#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/status.h"
#include "libreyolo/options/tracker_keys.h"
#include "libreyolo/pipeline/cameras.h"
#include "libreyolo/tracker.h"
#include "tools/cli/commands.h"
#include "tools/cli/job.h"
#include "tools/cli/job_keys.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/run_folder.h"

namespace libreyolo::cli {
namespace {

Options TrackingKeys() {
  const TrackerOptions defaults;
  Options of_tracker;
  for (const TrackerKey& key : TrackerKeys()) {
    const Type type = kTypeOfMember[key.member.index()];
    std::string value =
        std::visit([&](auto member) { return absl::StrCat(defaults.*member); }, key.member);
    if (type == Type::kFlag) value = value == "1" ? "true" : "";
    of_tracker.push_back({key.name, type, value, key.help, key.min, key.max});
  }
  const Options own = {
      {"track_conf", Type::kNumber, "0.25", "The default of track_high_thresh and of det_thresh.",
       0, 1},
      {"min_frames", Type::kInteger, "1", "Short for minimum_consecutive_frames.", 1},
      {"fps", Type::kNumber, "30", "The frame rate of a sequence of images.", 0.001, 1000},
      {"line", Type::kText, "",
       "Count who crosses x1,y1,x2,y2, in pixels or fractions; ; between several."},
      {"zone", Type::kText, "",
       "Count who stays in the polygon x1,y1,x2,y2,x3,y3 and so on, likewise."},
      {"cameras", Type::kText, "",
       "A YAML file of named cameras, with their sources, lines and zones."},
      {"save_mot", Type::kFlag, "", "Save the tracks in MOT format, as --save also does."},
      {"save_best_crop", Type::kFlag, "",
       "Save each track's most confident sighting as an image."}};
  return Joined({of_tracker, own});
}

// A URL is none, since a camera's may end like an image's.
bool IsImageFile(const Source& source) {
  return source.kind == Source::Kind::kImage && source.is_file();
}

// Images are the frames of one clip, named after their folder.
absl::Status JoinImages(const Arguments& arguments, Job& job) {
  const auto images = std::ranges::count(job.sources.items, Source::Kind::kImage, &Source::kind);
  if (images == 0) return absl::OkStatus();
  if (images < std::ssize(job.sources.items)) {
    if (std::ranges::none_of(job.sources.items, IsImageFile)) return absl::OkStatus();
    return Fail(kConfigConflict, "The source mixes images with videos.",
                "Track videos, or one sequence of images.");
  }
  const std::string folder = job.sources.root.filename();
  job.frames.sequence = folder.empty() ? "sequence" : ShortEnoughForAName(folder);
  job.frames.sequence_fps = arguments.Number("fps");
  return absl::OkStatus();
}

absl::Status ReadTracker(const Arguments& arguments, Job& job, TrackerOptions& options) {
  for (const TrackerKey& key : TrackerKeys())
    std::visit([&](auto member) { arguments.Read(key.name, options.*member); }, key.member);
  if (!arguments.Has("track_high_thresh"))
    options.track_high_thresh = arguments.Number("track_conf");
  if (!arguments.Has("det_thresh")) options.det_thresh = arguments.Number("track_conf");
  if (!arguments.Has("minimum_consecutive_frames"))
    options.minimum_consecutive_frames = arguments.Integer("min_frames");
  // As in Python, a video's buffer counts its own frames, and that of images frames at 30 a second.
  if (!arguments.Has("frame_rate") && !job.frames.sequence.empty())
    options.frame_rate = arguments.Number("fps") / arguments.Integer("vid_stride");
  // Unless both are given, `conf` alone removes what is too doubtful.
  job.conf = options.track_low_thresh;
  if (!arguments.Has("track_low_thresh")) options.track_low_thresh = 0;
  const absl::Status status = CheckTrackerOptions(options);
  return WithCode(BlamedOption(status) == "tracker" ? kConfigUnsupported : kConfigRangeError,
                  status);
}

// They are named line, line2 and so on.
absl::Status ReadTypedRegions(const Arguments& arguments, std::vector<Region>& regions) {
  for (const std::string key : {"line", "zone"}) {
    for (int count = 0; const std::string_view numbers :
                        absl::StrSplit(arguments.Text(key), ';', absl::SkipWhitespace())) {
      const std::string name = ++count == 1 ? key : absl::StrCat(key, count);
      LY_ASSIGN_OR_RETURN(regions.emplace_back(),
                          WithCode(kConfigTypeError, ParseRegion(name, numbers, key == "line")));
    }
  }
  return absl::OkStatus();
}

// Each stream takes its camera's name.
absl::Status ReadSourcesOfCameras(const Arguments& arguments, const std::vector<Camera>& cameras,
                                  Job& job) {
  std::vector<std::string> items;
  for (const Camera& camera : cameras) {
    if (camera.source.empty())
      return Fail(kConfigRequiredKey,
                  absl::StrCat(job.source, ": the camera '", camera.name, "' has no source."),
                  "Give it one, or give the command one.");
    items.push_back(camera.source);
  }
  if (items.empty())
    return Fail(kConfigRequiredKey, "The key 'source' is required.",
                "Add source=..., or cameras=... with a source for each.");
  LY_ASSIGN_OR_RETURN(job.sources, ReadSources(items, arguments, Order::kNatural));
  if (job.sources.items.size() != items.size() ||
      std::ranges::any_of(job.sources.items, IsImageFile))
    return Fail(kConfigConflict,
                absl::StrCat(job.source, ": a camera's source must be one stream or video."));
  for (size_t i = 0; i < items.size(); ++i)
    job.sources.items[i].stem = SafeFileName(cameras[i].name);
  job.frames.videos_at_once = true;
  return absl::OkStatus();
}

// A camera is the stream of its name, or the one with its source.
absl::Status AssignRegions(const std::vector<Camera>& cameras, Job& job, FollowOptions& options) {
  std::vector<Source>& sources = job.sources.items;
  for (const Camera& camera : cameras) {
    const auto stem_of = [&](const Source& source) {
      return job.frames.sequence.empty() ? source.stem : job.frames.sequence;
    };
    auto source = std::ranges::find(sources, SafeFileName(camera.name), stem_of);
    if (source == sources.end()) source = std::ranges::find(sources, camera.name, stem_of);
    if (source == sources.end())
      source = std::ranges::find(sources, camera.source, &Source::location);
    if (source == sources.end()) {
      return Fail(kConfigConflict, absl::StrCat("No source is the camera '", camera.name, "'."),
                  absl::StrCat("Give it its source, or the name of its stream, such as '",
                               stem_of(sources[0]), "'."));
    }
    if (!options.regions_by_clip.emplace(stem_of(*source), camera.regions).second)
      return Fail(kConfigConflict,
                  absl::StrCat("Two cameras are the stream '", stem_of(*source), "'."),
                  "Rename or remove one.");
    LY_RETURN_IF_ERROR(
        WithCode(kConfigConflict, Counter::Create(options.RegionsOf(stem_of(*source))).status()));
    job.outputs.counting |= !camera.regions.empty();
  }
  job.outputs.counting |= !options.regions.empty();
  return WithCode(kConfigConflict, Counter::Create(options.regions).status());
}

absl::Status RunTrack(const Arguments& arguments, Console& console) {
  Job job = {.outputs = {.mot = arguments.Flag("save_mot") || arguments.Flag("save"),
                         .tracking = true,
                         .best_crops = arguments.Flag("save_best_crop")}};
  Cameras file;
  if (arguments.Has("cameras")) {
    const absl::StatusOr<Cameras> read = ReadCameras(arguments.Text("cameras"));
    LY_ASSIGN_OR_RETURN(file, WithCode(CodeOfDataError(read.status()), read));
  }
  FollowOptions options = {.regions = file.regions, .best_crops = job.outputs.best_crops};
  LY_RETURN_IF_ERROR(ReadTypedRegions(arguments, options.regions));
  if (arguments.Has("source")) {
    job.source = SourceAsShown(arguments);
    LY_ASSIGN_OR_RETURN(job.sources,
                        ReadSources(SourceItems(arguments), arguments, Order::kNatural));
  } else {
    job.source = arguments.Text("cameras");
    LY_RETURN_IF_ERROR(ReadSourcesOfCameras(arguments, file.cameras, job));
  }
  if (arguments.Has("cameras")) job.sources.other_inputs.emplace_back(arguments.Text("cameras"));
  LY_RETURN_IF_ERROR(JoinImages(arguments, job));
  LY_RETURN_IF_ERROR(ReadTracker(arguments, job, options.tracker));
  LY_RETURN_IF_ERROR(AssignRegions(file.cameras, job, options));
  job.following = std::move(options);
  return RunJob(std::move(job), arguments, console);
}

}  // namespace

Command TrackCommand() {
  const Option source = {
      .key = "source",
      .help = "Videos, streams, camera numbers, a .txt list of them, or a folder of frames."};
  return {.name = "track",
          .summary = "Follow objects through videos and streams, and count them.",
          .example = "model=LibreYOLOXn.pt source=traffic.mp4 classes=car save=true",
          .options = Joined({{source},
                             Unlisting({"task"}, ModelKeys("yolox-s")),
                             ListingOnly({"imgsz", "classes", "conf", "iou", "max_det",
                                          "agnostic_nms", "text_threshold"},
                                         PredictionKeys({.conf = 0.1})),
                             TrackingKeys(),
                             Unlisting({"face_detector", "boxes", "points", "labels"}, JobKeys()),
                             RunFolderKeys("runs/track", "track")}),
          .run = RunTrack};
}

}  // namespace libreyolo::cli
