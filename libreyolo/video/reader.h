// Decoding video from files, pipes, cameras and network streams.
#ifndef LIBREYOLO_VIDEO_READER_H_
#define LIBREYOLO_VIDEO_READER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

struct VideoInput {
  enum class Kind { kFile, kUrl, kCamera, kPipe };

  Kind kind = Kind::kFile;
  std::string location;  // A path, URL or device. Unused for a pipe.
  // For a pipe: fills a part of the buffer, and returns its size, which is 0 at the end.
  std::function<size_t(std::span<char>)> read;
  // Asked while waiting for the network; true ends the wait with an error.
  std::function<bool()> stopped = [] { return false; };
  int threads = 1;
  // Its frames come as they are taken, so those without a time get that of their arrival.
  bool live = false;
  bool is_multipart_jpeg = false;  // As its Content-Type says.
};

// Errors do not name the input, since a URL may hold a password.
class VideoReader {
 public:
  // Fails with NotFound, Unavailable (cannot be reached) or DataLoss (not a video).
  static absl::StatusOr<std::unique_ptr<VideoReader>> Open(VideoInput input);
  virtual ~VideoReader() = default;

  // Moves to the next frame; false at the end. A video that is damaged or cut short first gives
  // every frame that it can, and then DataLoss.
  virtual absl::StatusOr<bool> Advance() = 0;

  // The current frame, as a player shows it: upright, with square pixels, and tone-mapped if HDR.
  virtual absl::StatusOr<Image> Pixels() = 0;
  // From the first frame to the current one.
  virtual double seconds() const = 0;

  virtual double fps() const = 0;
  // What the header says; 0 if nothing.
  virtual double duration() const = 0;
  // Whether its length in bytes is known, as that of a live source is not.
  virtual bool has_size() const = 0;

  // For a live source. From now on, while decoding falls behind, it skips to the next key frame.
  virtual void KeepUp() = 0;
  virtual int64_t skipped_frames() const = 0;
};

// Makes ReadImage and DecodeImage read AVIF and GIF files. FFmpeg is loaded at the first of them.
void EnableVideoCodecsForImages();

}  // namespace libreyolo

#endif  // LIBREYOLO_VIDEO_READER_H_
