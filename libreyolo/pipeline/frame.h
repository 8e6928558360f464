// What passes through the pipeline.
#ifndef LIBREYOLO_PIPELINE_FRAME_H_
#define LIBREYOLO_PIPELINE_FRAME_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/results.h"
#include "libreyolo/counter.h"
#include "libreyolo/image/image.h"
#include "libreyolo/pipeline/sources.h"
#include "libreyolo/tracker.h"

namespace libreyolo {

// A track that has ended.
struct TrackSummary {
  TrackedObject last;
  int64_t first_frame = 0, last_frame = 0;
  Detection best;                // The most confident.
  Image best_crop;               // If asked for.
  std::map<int, Tally> tallies;  // By region.
};

// What tracking and counting add to a frame.
struct Following {
  std::vector<int> track_classes;          // One for each detection.
  std::vector<std::vector<Point>> trails;  // The same, if asked for: its latest centres.
  std::vector<TrackSummary> ended;
  std::shared_ptr<const std::vector<Region>> regions;  // Null unless tracking.
  std::vector<CountEvent> events;
  std::vector<RegionCount> counts;  // So far, for each region.
};

// An image, a frame of a video, or the news that a clip has ended or a source has failed.
struct Frame {
  bool has_image() const { return status.ok() && !ends_clip; }

  const Source* source = nullptr;
  absl::Status status;  // An error names the source, and leaves the rest empty.
  Image image;
  std::string stem;  // For the files of this frame alone.

  // The stem of the video or sequence of images that it belongs to; empty for a lone image.
  std::string clip;
  int64_t index = 0;  // From 0, counting the frames that were left out.
  double seconds = 0;
  double fps = 0;        // After vid_stride.
  bool live = false;     // From a source with no end.
  double timestamp = 0;  // If live: when it arrived, in seconds since 1970.
  int reconnections = 0;
  bool ends_clip = false;  // Comes after a video's last frame, and has no image.

  Results results;
  std::vector<int64_t> track_ids;  // One for each detection, when tracking.
  std::string map_file;            // Where its dense result was saved, from the output folder.
  Following following;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_FRAME_H_
