// Files that gather the detections of many frames. They are written as the frames come, so memory
// does not grow, and get their name at Finish.
#ifndef LIBREYOLO_PIPELINE_TABLES_H_
#define LIBREYOLO_PIPELINE_TABLES_H_

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "libreyolo/pipeline/frame.h"

namespace libreyolo {

// Takes frames in order.
class FrameSink {
 public:
  virtual ~FrameSink() = default;
  virtual absl::Status Add(const Frame& frame) = 0;
  virtual absl::Status Finish() = 0;
};

using NewSink = absl::StatusOr<std::unique_ptr<FrameSink>>;

// A row for each Record. Only `with_details` has the columns that the tasks beyond detection fill.
NewSink NewCsvTable(const std::filesystem::path& path, bool with_track_ids, bool with_details);

// A COCO dataset whose annotations have scores. File names are relative to `root`, or absolute if
// that is empty. Masks are run lengths unless `polygons` is set.
NewSink NewCocoTable(const std::filesystem::path& path, const std::filesystem::path& root,
                     std::span<const std::string> names, bool polygons);

// The tracks of one clip, as MOTChallenge's tools read them.
NewSink NewMotTable(const std::filesystem::path& path);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_TABLES_H_
