#include "libreyolo/video/reader.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/net/http.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/video/ffmpeg.h"
#include "libreyolo/video/lag_guard.h"
#include "libreyolo/video/to_rgb.h"

namespace libreyolo {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = VideoInput::Kind;

constexpr std::chrono::seconds kNetworkTimeout{15};
// Packets often lack a duration, so a whole file may seem to end this much early.
constexpr double kEndToleranceSeconds = 0.5;

class FfmpegReader final : public VideoReader {
 public:
  explicit FfmpegReader(VideoInput input) : input_(std::move(input)) {}

  ~FfmpegReader() override {
    Av().avformat_close_input(&format_);
    if (pipe_ != nullptr) Av().av_free(pipe_->buffer);
    Av().avio_context_free(&pipe_);
  }

  absl::Status OpenContainer() {
    format_ = Av().avformat_alloc_context();
    format_->interrupt_callback = {ShouldGiveUp, this};
    std::string url = input_.location;
    const AVInputFormat* demuxer = nullptr;
    AvOptions options;
    switch (input_.kind) {
      case Kind::kFile:
        url = "file:" + url;  // Or a colon in the name would make it a protocol.
        break;
      case Kind::kUrl:
        options.Set("rtsp_flags", "prefer_tcp");  // UDP loses packets while we are busy.
        SetNetworkOptions(options);
        break;
      case Kind::kCamera:
        demuxer = Av().av_find_input_format("v4l2");
        break;
      case Kind::kPipe:
        constexpr int kBufferBytes = 1 << 16;
        format_->pb = pipe_ =
            Av().avio_alloc_context(static_cast<uint8_t*>(Av().av_malloc(kBufferBytes)),
                                    kBufferBytes, 0, this, ReadPipe, nullptr, nullptr);
        url = "";
        if (input_.is_multipart_jpeg) demuxer = Av().av_find_input_format("mpjpeg");
    }
    RestartTimeout();
    int code = Av().avformat_open_input(&format_, url.c_str(), demuxer, options.get());
    RestartTimeout();
    // Studying the stream would hold back its first frames, and so falsify their times of arrival.
    if (code >= 0 && !(input_.live && Format() == "mpjpeg"))
      code = Av().avformat_find_stream_info(format_, nullptr);
    return code >= 0 ? absl::OkStatus() : OpenError(code);
  }

  absl::Status OpenDecoder() {
    for (const AVStreamGroup* group :
         std::span(format_->stream_groups, format_->nb_stream_groups)) {
      if (group->type == AV_STREAM_GROUP_PARAMS_TILE_GRID) {
        return absl::InvalidArgumentError(
            "an image that is stored as a grid of tiles cannot be read. Convert it to JPEG.");
      }
    }
    const AVCodec* decoder = nullptr;
    const int index = Av().av_find_best_stream(format_, AVMEDIA_TYPE_VIDEO, -1, -1, &decoder, 0);
    if (index < 0 || decoder->id == AV_CODEC_ID_SVG) {  // The packages leave out its renderer.
      return absl::DataLossError(index == AVERROR_DECODER_NOT_FOUND
                                     ? "its codec is not supported. Convert it to H.264."
                                     : "it holds no video.");
    }
    stream_ = format_->streams[index];
    const AVRational rate = Av().av_guess_frame_rate(format_, stream_, nullptr);
    if (rate.num > 0 && rate.den > 0) fps_ = av_q2d(rate);
    codec_.reset(Av().avcodec_alloc_context3(decoder));
    int code = Av().avcodec_parameters_to_context(codec_.get(), stream_->codecpar);
    codec_->pkt_timebase = stream_->time_base;
    codec_->thread_count = input_.threads;
    codec_->max_pixels = kMaxImagePixels;
    if (code >= 0) code = Av().avcodec_open2(codec_.get(), decoder, nullptr);
    return code >= 0 ? absl::OkStatus() : OpenError(code);
  }

  absl::StatusOr<bool> Advance() override {
    while (true) {
      const int code = Av().avcodec_receive_frame(codec_.get(), frame_.get());
      if (code >= 0) break;
      if (code == AVERROR_EOF || (code == AVERROR(EAGAIN) && read_result_ < 0)) return End();
      if (code == AVERROR(EAGAIN)) {
        FeedDecoder();
      } else {
        damaged_ = true;
      }
    }
    if (frame_->decode_error_flags != 0) damaged_ = true;
    // Where timestamps are missing or jump back, as in joined files, the frame rate carries on.
    const double expected = frames_++ == 0 ? 0 : seconds_ + 1 / fps_;
    if (frame_->best_effort_timestamp == AV_NOPTS_VALUE && !IsTimedByArrival()) {
      seconds_ = expected;
      return true;
    }
    const double stamp =
        IsTimedByArrival() ? Age() : Seconds(frame_->best_effort_timestamp, *stream_);
    if (frames_ == 1 || stamp - origin_ <= seconds_) origin_ = stamp - expected;
    seconds_ = stamp - origin_;
    return true;
  }

  absl::StatusOr<Image> Pixels() override {
    if (IsHdr(*frame_)) WarnOnce("", "An HDR source is tone-mapped to ordinary brightness.");
    return converter_.Convert(*frame_,
                              Av().av_guess_sample_aspect_ratio(format_, stream_, frame_.get()));
  }

  double seconds() const override { return seconds_; }
  double fps() const override { return fps_; }

  double duration() const override {
    const bool stated = format_->duration_estimation_method != AVFMT_DURATION_FROM_BITRATE;
    return stated && format_->duration > 0 ? 1e-6 * static_cast<double>(format_->duration) : 0;
  }

  bool has_size() const override {
    return format_->pb != nullptr && Av().avio_size(format_->pb) > 0;
  }

  void KeepUp() override {
    // A playlist's frames come in bursts.
    if (Format() != "hls" && !IsTimedByArrival()) lag_guard_.emplace();
  }
  int64_t skipped_frames() const override { return skipped_frames_; }

 private:
  std::string_view Format() const { return format_->iformat->name; }
  double Age() const { return std::chrono::duration<double>(Clock::now() - opened_).count(); }

  // For these formats, FFmpeg makes up times at 25 frames a second.
  bool IsTimedByArrival() const {
    return input_.live &&
           ((format_->iformat->flags & AVFMT_NOTIMESTAMPS) != 0 || Format().ends_with("_pipe"));
  }

  bool IsTooLate(const AVPacket& packet) {
    return lag_guard_ && packet.pts != AV_NOPTS_VALUE &&
           lag_guard_->Skips(Age() - Seconds(packet.pts, *stream_),
                             (packet.flags & AV_PKT_FLAG_KEY) != 0);
  }

  static double Seconds(int64_t ticks, const AVStream& stream) {
    return static_cast<double>(ticks) * av_q2d(stream.time_base);
  }

  static int ShouldGiveUp(void* opaque) {
    const auto& self = *static_cast<FfmpegReader*>(opaque);
    return self.input_.kind == Kind::kUrl &&
           (self.input_.stopped() || Clock::now() > self.deadline_);
  }

  static int ReadPipe(void* opaque, uint8_t* buffer, int size) {
    const size_t count = static_cast<FfmpegReader*>(opaque)->input_.read(
        {reinterpret_cast<char*>(buffer), static_cast<size_t>(size)});
    return count == 0 ? AVERROR_EOF : static_cast<int>(count);
  }

  // FFmpeg itself reads only http_proxy, which it would also use for HTTPS.
  void SetNetworkOptions(AvOptions& options) const {
    options.Set("tls_verify", "1");
    const std::string certificates =
        CertificateFile(reinterpret_cast<void*>(Av().avformat_open_input));
    if (!certificates.empty()) options.Set("ca_file", certificates.c_str());
    const Url url(input_.location);
    const std::string proxy = ProxyFor(url.scheme, url.host.substr(0, url.host.rfind(':')));
    options.Set("http_proxy", proxy.c_str());
  }

  void RestartTimeout() { deadline_ = Clock::now() + kNetworkTimeout; }

  static std::string Cause(int code) {
    return code == AVERROR_EXIT ? absl::StrCat("no data for ", kNetworkTimeout.count(), " s")
                                : AvErrorText(code);
  }

  absl::Status OpenError(int code) const {
    const std::string message = absl::StrCat("cannot open it: ", Cause(code));
    if (code == AVERROR(ENOENT) || code == AVERROR_HTTP_NOT_FOUND)
      return absl::NotFoundError(message);
    const bool local = input_.kind == Kind::kFile || input_.kind == Kind::kPipe;
    if (code == AVERROR(EACCES) || (!local && code != AVERROR_INVALIDDATA)) {
      return absl::UnavailableError(message);
    }
    std::error_code error;
    if (input_.kind == Kind::kFile && std::filesystem::file_size(input_.location, error) == 0) {
      return absl::DataLossError("the file is empty. Copy it again.");
    }
    return absl::DataLossError(
        "it is neither an image nor a video, or it is cut short or damaged.");
  }

  void FeedDecoder() {
    RestartTimeout();
    read_result_ = Av().av_read_frame(format_, packet_.get());
    if (read_result_ < 0) {
      Av().avcodec_send_packet(codec_.get(), nullptr);  // Releases the frames that it holds back.
      return;
    }
    if (packet_->pts != AV_NOPTS_VALUE) {
      const AVStream& stream = *format_->streams[packet_->stream_index];
      reached_ =
          std::max(reached_, Seconds(packet_->pts, stream) + Seconds(packet_->duration, stream));
    }
    if (packet_->stream_index == stream_->index && IsTooLate(*packet_)) {
      ++skipped_frames_;
    } else if (packet_->stream_index == stream_->index) {
      const int code = Av().avcodec_send_packet(codec_.get(), packet_.get());
      if (code < 0) damaged_ = true;
      NoteCorruption(*packet_);
    }
    Av().av_packet_unref(packet_.get());
  }

  // Where transport streams were joined, their packet counters jump, which marks one of the first
  // part's last two packets as corrupt. The next part starts with a key frame, so nothing is lost.
  void NoteCorruption(const AVPacket& packet) {
    const bool corrupt = (packet.flags & AV_PKT_FLAG_CORRUPT) != 0;
    if (corrupt && (format_->iformat->flags & AVFMT_TS_DISCONT) == 0) {
      damaged_ = true;
    } else if ((packet.flags & AV_PKT_FLAG_KEY) != 0) {
      key_frame_due_in_ = 0;
    } else if (key_frame_due_in_ > 0) {
      if (--key_frame_due_in_ == 0) damaged_ = true;
    } else if (corrupt) {
      key_frame_due_in_ = 2;
    }
  }

  absl::StatusOr<bool> End() const {
    if (frames_ == 0) {
      return absl::DataLossError(
          input_.kind == Kind::kPipe
              ? "no frame can be decoded. An MP4 file often needs seeking; pipe Matroska or "
                "MPEG-TS."
              : "no frame can be decoded; the video is cut short or damaged.");
    }
    if (std::max(reached_, seconds_) + 1 / fps_ + kEndToleranceSeconds < duration()) {
      return absl::DataLossError(absl::StrFormat(
          "the video is cut short: it ends after %d frames, at %.1f of %.1f s. Copy it again.",
          frames_, seconds_, duration()));
    }
    if (read_result_ != AVERROR_EOF) {
      return absl::DataLossError(
          absl::StrCat("the video is cut short after ", frames_, " frames: ", Cause(read_result_)));
    }
    if (damaged_ || key_frame_due_in_ > 0) {
      return absl::DataLossError(absl::StrCat("the video is damaged or cut short; ", frames_,
                                              " frames could be decoded."));
    }
    return false;
  }

  const VideoInput input_;
  const Clock::time_point opened_ = Clock::now();
  Clock::time_point deadline_;
  std::optional<LagGuard> lag_guard_;
  int64_t skipped_frames_ = 0;
  AVIOContext* pipe_ = nullptr;
  AVFormatContext* format_ = nullptr;
  AVStream* stream_ = nullptr;
  AvPointer<AVCodecContext> codec_;
  AvPointer<AVPacket> packet_{Av().av_packet_alloc()};
  AvPointer<AVFrame> frame_{Av().av_frame_alloc()};
  RgbConverter converter_;

  double fps_ = 25;  // FFmpeg's own guess for a stream that states none.
  int64_t frames_ = 0;
  double origin_ = 0, seconds_ = 0;
  double reached_ = 0;  // The latest time in any stream; sound may outlast the pictures.
  int read_result_ = 0;
  bool damaged_ = false;
  int key_frame_due_in_ = 0;  // In packets; 0 if none is.
};

absl::StatusOr<Image> FirstFrameOf(std::string_view bytes) {
  // A file in memory, since a demuxer may have to seek.
  const int file = memfd_create("image", MFD_CLOEXEC);
  const absl::Cleanup closer = [file] { close(file); };
  if (write(file, bytes.data(), bytes.size()) != std::ssize(bytes))
    return absl::ErrnoToStatus(errno, "cannot hold the image");
  LY_ASSIGN_OR_RETURN(const std::unique_ptr<VideoReader> reader,
                      VideoReader::Open({.location = absl::StrCat("/proc/self/fd/", file)}));
  LY_RETURN_IF_ERROR(reader->Advance().status());
  return reader->Pixels();
}

}  // namespace

void EnableVideoCodecsForImages() { SetVideoCodecDecoder(FirstFrameOf); }

absl::StatusOr<std::unique_ptr<VideoReader>> VideoReader::Open(VideoInput input) {
  LY_RETURN_IF_ERROR(input.kind == Kind::kCamera ? LoadFfmpegDevices() : LoadFfmpeg());
  auto reader = std::make_unique<FfmpegReader>(std::move(input));
  LY_RETURN_IF_ERROR(reader->OpenContainer());
  LY_RETURN_IF_ERROR(reader->OpenDecoder());
  return reader;
}

}  // namespace libreyolo
