// Encoding video that browsers play: H.264 with 4:2:0 colour, in an MP4 whose index comes first.
#ifndef LIBREYOLO_VIDEO_WRITER_H_
#define LIBREYOLO_VIDEO_WRITER_H_

#include <filesystem>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

// The file gets its name at Finish. Errors name it.
class VideoWriter {
 public:
  // An odd side loses its last pixel. Sizes outside what the encoder takes, 16x16 to 4096x2304, are
  // scaled, as are frames that differ from `size`. A file `in_fragments` gets its name with the
  // first of them, and plays up to the last half second even if Finish never comes.
  static absl::StatusOr<std::unique_ptr<VideoWriter>> Create(const std::filesystem::path& path,
                                                             ImageSize size, double fps,
                                                             bool in_fragments = false);
  virtual ~VideoWriter() = default;

  // The frame is shown at `seconds`, so a video with frames left out keeps its pace.
  virtual absl::Status Add(const Image& image, double seconds) = 0;
  virtual absl::Status Finish() = 0;

  // The bytes of the frames so far.
  virtual int64_t bytes() const = 0;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_VIDEO_WRITER_H_
