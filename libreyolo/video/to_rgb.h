// From decoded frames to the pictures that a player would show.
#ifndef LIBREYOLO_VIDEO_TO_RGB_H_
#define LIBREYOLO_VIDEO_TO_RGB_H_

#include <tuple>

#include "absl/status/statusor.h"
#include "libreyolo/image/image.h"
#include "libreyolo/video/ffmpeg.h"

namespace libreyolo {

// Whether its transfer function is PQ or HLG.
bool IsHdr(const AVFrame& frame);

// Keeps its tables from one frame to the next. One thread at a time may use it.
class RgbConverter {
 public:
  // The picture is upright, has square pixels and ordinary dynamic range. `pixel_aspect` is the
  // width of a stored pixel over its height, or 0 if that is unknown.
  absl::StatusOr<Image> Convert(const AVFrame& frame, AVRational pixel_aspect);

 private:
  AvPointer<AVFrame> rgb_;
  AvPointer<SwsContext> scaler_;
  std::tuple<int, int, int, int, AVColorSpace, AVColorRange, bool> layout_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_VIDEO_TO_RGB_H_
