#include "libreyolo/video/ffmpeg.h"

#include <new>

#include "libreyolo/base/status.h"

extern "C" {
#include "libavdevice/avdevice.h"
}

namespace libreyolo {

const Ffmpeg& Av() {
  static const Ffmpeg* const ffmpeg = new Ffmpeg;
  return *ffmpeg;
}

absl::Status LoadFfmpeg() {
  static const absl::Status status = [] {
    LY_RETURN_IF_ERROR(Av().format.status());
    Av().av_log_set_level(AV_LOG_QUIET);  // Its messages name no file; ours do.
    return Av().scale.status();
  }();
  return About("video needs FFmpeg", status);
}

absl::Status LoadFfmpegDevices() {
  static const absl::Status status = [] {
    LY_RETURN_IF_ERROR(LoadFfmpeg());
    SharedLibrary devices(LY_FFMPEG_FILE("avdevice", LIBAVDEVICE_VERSION_MAJOR));
    LY_LIBRARY_FUNCTION(devices, avdevice_register_all);
    if (devices.status().ok()) avdevice_register_all();
    return devices.status();
  }();
  return status;
}

std::string AvErrorText(int code) {
  char text[AV_ERROR_MAX_STRING_SIZE] = {};
  Av().av_strerror(code, text, sizeof text);
  return text;
}

AvPointer<AVFrame> NewFrame(AVPixelFormat format, int width, int height) {
  AvPointer<AVFrame> frame(Av().av_frame_alloc());
  frame->format = format;
  frame->width = width;
  frame->height = height;
  if (Av().av_frame_get_buffer(frame.get(), 0) < 0) throw std::bad_alloc();
  return frame;
}

AvPointer<SwsContext> NewScaler(const AVFrame& from, const AVFrame& to, const AVFrame& yuv) {
  AvPointer<SwsContext> scaler(Av().sws_getContext(
      from.width, from.height, static_cast<AVPixelFormat>(from.format), to.width, to.height,
      static_cast<AVPixelFormat>(to.format), SWS_BILINEAR, nullptr, nullptr, nullptr));
  if (scaler == nullptr) return scaler;
  const int* const matrix = Av().sws_getCoefficients(yuv.colorspace);
  const bool full_range = yuv.color_range == AVCOL_RANGE_JPEG;
  constexpr int kOne = 1 << 16;
  Av().sws_setColorspaceDetails(scaler.get(), matrix, full_range, matrix, full_range,
                                /*brightness=*/0, /*contrast=*/kOne, /*saturation=*/kOne);
  return scaler;
}

}  // namespace libreyolo
