// Files that gather the detections of many frames. They are written as the frames come, so memory
// does not grow, and get their name at Finish. Those made of rows get it at the first live frame,
// so that they can be read as they grow.
#ifndef LIBREYOLO_PIPELINE_TABLES_H_
#define LIBREYOLO_PIPELINE_TABLES_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/pipeline/frame.h"

namespace libreyolo {

// Takes frames in order.
class FrameSink {
 public:
  virtual ~FrameSink() = default;
  virtual absl::Status Add(const Frame& frame) = 0;
  // Takes the frame that says so, which has no image.
  virtual absl::Status EndClip(const Frame&) { return absl::OkStatus(); }
  virtual absl::Status Finish() = 0;
};

using NewSink = absl::StatusOr<std::unique_ptr<FrameSink>>;

// Quotes a cell so that it stays text.
std::string CsvText(std::string_view text);

// Empty unless the frame is live.
std::string TimestampCell(const Frame& frame);

// A file of the text that `rows` gives for each frame, and for each end of a clip if `sees_ends`.
NewSink NewRowTable(const std::filesystem::path& path, std::string_view header,
                    std::function<absl::StatusOr<std::string>(const Frame&)> rows,
                    bool sees_ends = false);

struct CsvColumns {
  bool track_id = false;
  bool details = false;  // Those that the tasks beyond detection fill.
  bool stream = false;   // The clip's name and the wall clock.
};

// A row for each Record.
NewSink NewCsvTable(const std::filesystem::path& path, CsvColumns columns);

// A COCO dataset whose annotations have scores. File names are relative to `root`, or absolute if
// that is empty. Masks are run lengths unless `polygons` is set.
NewSink NewCocoTable(const std::filesystem::path& path, const std::filesystem::path& root,
                     std::span<const std::string> names, bool polygons);

// The tracks of one clip, as MOTChallenge's tools read them.
NewSink NewMotTable(const std::filesystem::path& path);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_TABLES_H_
