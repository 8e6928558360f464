// Saving a clip's pictures as video.
#ifndef LIBREYOLO_PIPELINE_VIDEO_SINKS_H_
#define LIBREYOLO_PIPELINE_VIDEO_SINKS_H_

#include <cstdint>
#include <filesystem>

#include "libreyolo/pipeline/tables.h"

namespace libreyolo {

// One file, which gets its name at the end.
NewSink NewVideoFile(const std::filesystem::path& path);

struct Recording {
  double segment_seconds = 300;
  int64_t most_bytes = 10'000'000'000;  // Beyond this, its oldest segments are deleted.
  bool replaces_first = false;          // Otherwise names that are taken are passed over.
};

// For a live source: `name.mp4`, `name-0002.mp4` and so on, each of which plays even if the process
// is killed.
NewSink NewVideoSegments(const std::filesystem::path& path, const Recording& recording);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_VIDEO_SINKS_H_
