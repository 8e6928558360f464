// Tracks and counts the objects of each clip.
#ifndef LIBREYOLO_PIPELINE_FOLLOWER_H_
#define LIBREYOLO_PIPELINE_FOLLOWER_H_

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "libreyolo/counter.h"
#include "libreyolo/pipeline/frame.h"
#include "libreyolo/tracker.h"

namespace libreyolo {

struct FollowOptions {
  TrackerOptions tracker;                                      // Its step is taken from each clip.
  std::vector<Region> regions;                                 // For every clip.
  std::map<std::string, std::vector<Region>> regions_by_clip;  // Further ones.
  bool trails = false;
  bool best_crops = false;

  std::vector<Region> RegionsOf(const std::string& clip) const;
};

// Takes each clip's frames in order, from one thread.
class Follower {
 public:
  // Requires options that Tracker and Counter accept.
  explicit Follower(FollowOptions options) : options_(std::move(options)) {}

  // Keeps the frame's tracked detections alone, and fills `track_ids` and `following`.
  void Follow(Frame& frame);
  // Returns an end for each clip that has had none, to be given to Follow.
  std::vector<Frame> MissingEnds() const;

 private:
  struct OpenTrack {
    TrackSummary summary;
    std::deque<Point> trail;
  };

  struct Clip {
    const Source* source;
    Tracker tracker;
    Counter counter;
    std::shared_ptr<const std::vector<Region>> regions;
    std::shared_ptr<const std::vector<std::string>> names;
    ImageSize size;
    std::map<int64_t, OpenTrack> tracks;
  };

  Clip& ClipOf(const Frame& frame);
  void Note(const TrackedObject& object, Clip& clip, Frame& frame) const;
  static void Count(const TrackUpdate& update, Clip& clip, Following& following);

  const FollowOptions options_;
  std::map<std::string, Clip> clips_;
};

// The part of the image in the box. Empty if there is none.
Image CropAround(const Box& box, const Image& image);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_FOLLOWER_H_
