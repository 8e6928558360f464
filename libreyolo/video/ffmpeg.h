// FFmpeg's functions. Its libraries and the 70 that they need are loaded only for video.
#ifndef LIBREYOLO_VIDEO_FFMPEG_H_
#define LIBREYOLO_VIDEO_FFMPEG_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "libreyolo/base/io/shared_library.h"

extern "C" {
#include "libavcodec/avcodec.h"
#include "libavformat/avformat.h"
#include "libswscale/swscale.h"
}

// The file of the version whose headers we compile with.
#define LY_FFMPEG_FILE(name, major) "lib" name ".so." AV_STRINGIFY(major)

namespace libreyolo {

struct Ffmpeg {
  // A search of libavformat also covers libavcodec and libavutil, which it needs.
  SharedLibrary format{LY_FFMPEG_FILE("avformat", LIBAVFORMAT_VERSION_MAJOR)};
  LY_LIBRARY_FUNCTION(format, av_dict_free);
  LY_LIBRARY_FUNCTION(format, av_dict_set);
  LY_LIBRARY_FUNCTION(format, av_find_best_stream);
  LY_LIBRARY_FUNCTION(format, av_find_input_format);
  LY_LIBRARY_FUNCTION(format, av_frame_alloc);
  LY_LIBRARY_FUNCTION(format, av_frame_free);
  LY_LIBRARY_FUNCTION(format, av_frame_get_buffer);
  LY_LIBRARY_FUNCTION(format, av_frame_get_side_data);
  LY_LIBRARY_FUNCTION(format, av_frame_make_writable);
  LY_LIBRARY_FUNCTION(format, av_free);
  LY_LIBRARY_FUNCTION(format, av_guess_frame_rate);
  LY_LIBRARY_FUNCTION(format, av_guess_sample_aspect_ratio);
  LY_LIBRARY_FUNCTION(format, av_log_set_level);
  LY_LIBRARY_FUNCTION(format, av_malloc);
  LY_LIBRARY_FUNCTION(format, av_packet_alloc);
  LY_LIBRARY_FUNCTION(format, av_packet_free);
  LY_LIBRARY_FUNCTION(format, av_packet_unref);
  LY_LIBRARY_FUNCTION(format, av_read_frame);
  LY_LIBRARY_FUNCTION(format, av_strerror);
  LY_LIBRARY_FUNCTION(format, av_write_frame);
  LY_LIBRARY_FUNCTION(format, av_write_trailer);
  LY_LIBRARY_FUNCTION(format, avcodec_alloc_context3);
  LY_LIBRARY_FUNCTION(format, avcodec_find_encoder_by_name);
  LY_LIBRARY_FUNCTION(format, avcodec_free_context);
  LY_LIBRARY_FUNCTION(format, avcodec_open2);
  LY_LIBRARY_FUNCTION(format, avcodec_parameters_from_context);
  LY_LIBRARY_FUNCTION(format, avcodec_parameters_to_context);
  LY_LIBRARY_FUNCTION(format, avcodec_receive_frame);
  LY_LIBRARY_FUNCTION(format, avcodec_receive_packet);
  LY_LIBRARY_FUNCTION(format, avcodec_send_frame);
  LY_LIBRARY_FUNCTION(format, avcodec_send_packet);
  LY_LIBRARY_FUNCTION(format, avformat_alloc_context);
  LY_LIBRARY_FUNCTION(format, avformat_alloc_output_context2);
  LY_LIBRARY_FUNCTION(format, avformat_close_input);
  LY_LIBRARY_FUNCTION(format, avformat_find_stream_info);
  LY_LIBRARY_FUNCTION(format, avformat_free_context);
  LY_LIBRARY_FUNCTION(format, avformat_new_stream);
  LY_LIBRARY_FUNCTION(format, avformat_open_input);
  LY_LIBRARY_FUNCTION(format, avformat_write_header);
  LY_LIBRARY_FUNCTION(format, avio_alloc_context);
  LY_LIBRARY_FUNCTION(format, avio_closep);
  LY_LIBRARY_FUNCTION(format, avio_context_free);
  LY_LIBRARY_FUNCTION(format, avio_open);
  LY_LIBRARY_FUNCTION(format, avio_size);

  SharedLibrary scale{LY_FFMPEG_FILE("swscale", LIBSWSCALE_VERSION_MAJOR)};
  LY_LIBRARY_FUNCTION(scale, sws_alloc_context);
  LY_LIBRARY_FUNCTION(scale, sws_freeContext);
  LY_LIBRARY_FUNCTION(scale, sws_getCoefficients);
  LY_LIBRARY_FUNCTION(scale, sws_getContext);
  LY_LIBRARY_FUNCTION(scale, sws_scale);
  LY_LIBRARY_FUNCTION(scale, sws_scale_frame);
  LY_LIBRARY_FUNCTION(scale, sws_setColorspaceDetails);
};

absl::Status LoadFfmpeg();
// Also makes cameras known to it.
absl::Status LoadFfmpegDevices();

// Requires that LoadFfmpeg succeeded.
const Ffmpeg& Av();

std::string AvErrorText(int code);

struct AvDeleter {
  void operator()(AVCodecContext* codec) const { Av().avcodec_free_context(&codec); }
  void operator()(AVFrame* frame) const { Av().av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { Av().av_packet_free(&packet); }
  void operator()(SwsContext* scaler) const { Av().sws_freeContext(scaler); }
};

template <class T>
using AvPointer = std::unique_ptr<T, AvDeleter>;

// A frame whose rows have the padding that FFmpeg's vector code reads and writes.
AvPointer<AVFrame> NewFrame(AVPixelFormat format, int width, int height);

// Converts between RGB and the YUV of `yuv`, which is one of the two frames. Null if it cannot.
AvPointer<SwsContext> NewScaler(const AVFrame& from, const AVFrame& to, const AVFrame& yuv);

// The options of one call.
class AvOptions {
 public:
  AvOptions() = default;
  AvOptions(const AvOptions&) = delete;
  ~AvOptions() { Av().av_dict_free(&dictionary_); }

  void Set(const char* key, const char* value) { Av().av_dict_set(&dictionary_, key, value, 0); }
  AVDictionary** get() { return &dictionary_; }

 private:
  AVDictionary* dictionary_ = nullptr;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_VIDEO_FFMPEG_H_
