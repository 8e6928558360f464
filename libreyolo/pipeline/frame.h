// What passes through the pipeline.
#ifndef LIBREYOLO_PIPELINE_FRAME_H_
#define LIBREYOLO_PIPELINE_FRAME_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "libreyolo/base/results.h"
#include "libreyolo/image/image.h"
#include "libreyolo/pipeline/sources.h"

namespace libreyolo {

// An image, a frame of a video, or the news that a source could not be read any further.
struct Frame {
  const Source* source = nullptr;
  absl::Status status;  // An error names the source, and leaves the rest empty.
  Image image;
  std::string stem;  // For the files of this frame alone.

  // The stem of the video or sequence of images that it belongs to; empty for a lone image.
  std::string clip;
  int64_t index = 0;  // From 0, counting the frames that were left out.
  double seconds = 0;
  double fps = 0;     // After vid_stride.
  bool live = false;  // From a source with no end.

  Results results;
  std::vector<int64_t> track_ids;  // One for each detection, when tracking.
  std::string map_file;            // Where its dense result was saved, from the output folder.
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_FRAME_H_
