#include "libreyolo/pipeline/follower.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/tasks/detect/tiles.h"
#include "libreyolo/tasks/tasks.h"
#include "libreyolo/tasks/track/motion.h"

namespace libreyolo {
namespace {

constexpr size_t kTrailPoints = 40;

void WarnOfUnseenRegions(const std::vector<Region>& regions, const Frame& frame) {
  const auto [height, width] = frame.image.size();
  for (const Region& region : regions) {
    const std::vector<Point> points = region.PixelsIn(frame.image.size());
    if (std::ranges::all_of(points, [&](Point p) { return p.x >= width; }) ||
        std::ranges::all_of(points, [&](Point p) { return p.y >= height; }))
      Warn(absl::StrFormat("%s: '%s' lies outside its %dx%d frame, so it counts nothing.",
                           frame.clip, region.name, width, height));
  }
}

Tally TallyOf(const CountEvent& event) {
  using enum CountEvent::Kind;
  return {.forward = event.kind == kForward,
          .backward = event.kind == kBackward,
          .entered = event.kind == kEnter,
          .dwell_seconds = event.dwell_seconds};
}

}  // namespace

Image CropAround(const Box& box, const Image& image) {
  const Rect whole = RectAround(box);
  const Rect inside = {std::max(whole.left, 0), std::max(whole.top, 0),
                       std::min(whole.right, image.width()),
                       std::min(whole.bottom, image.height())};
  return inside.left < inside.right && inside.top < inside.bottom
             ? Image::CopyOf(Crop(image, inside))
             : Image();
}

std::vector<Region> FollowOptions::RegionsOf(const std::string& clip) const {
  std::vector<Region> all = regions;
  if (const auto own = regions_by_clip.find(clip); own != regions_by_clip.end())
    all.insert(all.end(), own->second.begin(), own->second.end());
  return all;
}

Follower::Clip& Follower::ClipOf(const Frame& frame) {
  if (const auto known = clips_.find(frame.clip); known != clips_.end()) return known->second;
  constexpr double kHighestRate = 120;  // A video whose rate varies may state one of thousands.
  TrackerOptions tracker = options_.tracker;
  if (frame.fps > 0) tracker.step_seconds = 1 / std::min(frame.fps, kHighestRate);
  const auto regions = std::make_shared<const std::vector<Region>>(options_.RegionsOf(frame.clip));
  WarnOfUnseenRegions(*regions, frame);
  Clip clip = {frame.source,
               Tracker::Create(tracker).value(),
               Counter::Create(*regions).value(),
               regions,
               frame.results.names,
               frame.image.size()};
  return clips_.emplace(frame.clip, std::move(clip)).first->second;
}

void Follower::Follow(Frame& frame) {
  if (!frame.status.ok() || (frame.ends_clip && !clips_.contains(frame.clip))) return;
  Clip& clip = ClipOf(frame);
  Following& following = frame.following;
  following.regions = clip.regions;
  if (frame.ends_clip) {
    frame.results.names = clip.names;
    following.counts = clip.counter.counts();
    Count(clip.tracker.EndAll(), clip, following);
    following.events.clear();  // Those who are in a zone at the end have not left it.
    clips_.erase(frame.clip);
    return;
  }
  if (frame.live && frame.image.size() != clip.size) {
    Warn(absl::StrFormat("%s: its frames are now %dx%d, so its tracks start anew.", frame.clip,
                         frame.image.width(), frame.image.height()));
    WarnOfUnseenRegions(*clip.regions, frame);
    Count(clip.tracker.EndAll(), clip, following);
  }
  clip.size = frame.image.size();
  const TrackUpdate update =
      clip.tracker.Advance({frame.results.detections, frame.seconds, frame.image});
  std::vector<int> indices;
  for (const TrackedObject& object : update.visible) {
    indices.push_back(object.index);
    Note(object, clip, frame);
  }
  KeepDetections(indices, frame.results);
  Count(update, clip, following);
  following.counts = clip.counter.counts();
}

void Follower::Note(const TrackedObject& object, Clip& clip, Frame& frame) const {
  frame.track_ids.push_back(object.id);
  frame.following.track_classes.push_back(object.track_class);
  auto& [summary, trail] = clip.tracks[object.id];
  if (object.sightings == 1) summary.first_frame = frame.index;
  summary.last = object;
  summary.last_frame = frame.index;
  if (object.sightings == 1 || object.detection.confidence > summary.best.confidence) {
    summary.best = object.detection;
    if (options_.best_crops) summary.best_crop = CropAround(object.detection.box, frame.image);
  }
  if (!options_.trails) return;
  trail.push_back(CentreOf(object.detection.box));
  if (trail.size() > kTrailPoints) trail.pop_front();
  frame.following.trails.emplace_back(trail.begin(), trail.end());
}

void Follower::Count(const TrackUpdate& update, Clip& clip, Following& following) {
  for (const CountEvent& event : clip.counter.Update(update, clip.size)) {
    clip.tracks[event.track_id].summary.tallies[event.region].Add(TallyOf(event));
    following.events.push_back(event);
  }
  for (const TrackedObject& object : update.ended)
    following.ended.push_back(std::move(clip.tracks.extract(object.id).mapped().summary));
}

std::vector<Frame> Follower::MissingEnds() const {
  std::vector<Frame> ends;
  ends.reserve(clips_.size());
  for (const auto& [name, clip] : clips_)
    ends.push_back({.source = clip.source, .clip = name, .ends_clip = true});
  return ends;
}

}  // namespace libreyolo
