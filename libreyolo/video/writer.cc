#include "libreyolo/video/writer.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/video/ffmpeg.h"

namespace libreyolo {
namespace {

constexpr int kTicksPerSecond = 90'000;
constexpr double kBitsPerPixel = 0.2;

int Even(int side) { return std::max(side & ~1, 1); }

ImageSize EncodedSize(ImageSize size) {
  const auto [shorter, longer] = std::minmax(size.width, size.height);
  const double scale = std::min({1.0, 4096.0 / longer, 2304.0 / shorter});
  const auto fit = [&](int side) { return std::max(Even(static_cast<int>(side * scale)), 16); };
  return {.height = fit(size.height), .width = fit(size.width)};
}

class FfmpegWriter final : public VideoWriter {
 public:
  FfmpegWriter(const std::filesystem::path& path, AtomicFile file, bool in_fragments)
      : path_(path.string()), file_(std::move(file)), in_fragments_(in_fragments) {}

  ~FfmpegWriter() override {
    if (format_ != nullptr) Av().avio_closep(&format_->pb);
    Av().avformat_free_context(format_);
  }

  absl::Status OpenEncoder(ImageSize size, double fps) {
    const AVCodec* const encoder = Av().avcodec_find_encoder_by_name("libopenh264");
    if (encoder == nullptr) return Checked(AVERROR_ENCODER_NOT_FOUND);
    yuv_ = NewFrame(AV_PIX_FMT_YUV420P, size.width, size.height);
    frame_ticks_ = std::max<int64_t>(std::llround(kTicksPerSecond / fps), 1);
    const double nominal_fps = std::clamp(fps, 1.0, 60.0);  // What the rate control can handle.
    codec_.reset(Av().avcodec_alloc_context3(encoder));
    codec_->width = size.width;
    codec_->height = size.height;
    codec_->pix_fmt = AV_PIX_FMT_YUV420P;
    codec_->colorspace = yuv_->colorspace = AVCOL_SPC_BT709;
    codec_->color_range = yuv_->color_range = AVCOL_RANGE_MPEG;
    codec_->time_base = {1, kTicksPerSecond};
    codec_->framerate = {static_cast<int>(nominal_fps * 1000), 1000};
    codec_->gop_size = static_cast<int>(4 * nominal_fps);
    codec_->bit_rate = std::llround(kBitsPerPixel * size.width * size.height * nominal_fps);
    codec_->qmin = 20;
    codec_->qmax = 30;  // Keeps labels legible.
    codec_->thread_count = 1;
    codec_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    return Checked(Av().avcodec_open2(codec_.get(), encoder, nullptr));
  }

  absl::Status OpenContainer() {
    const std::string url = "file:" + file_.temporary_path().string();
    LY_RETURN_IF_ERROR(
        Checked(Av().avformat_alloc_output_context2(&format_, nullptr, "mp4", url.c_str())));
    AVStream* const stream = Av().avformat_new_stream(format_, nullptr);
    stream->time_base = codec_->time_base;
    LY_RETURN_IF_ERROR(
        Checked(Av().avcodec_parameters_from_context(stream->codecpar, codec_.get())));
    LY_RETURN_IF_ERROR(Checked(Av().avio_open(&format_->pb, url.c_str(), AVIO_FLAG_WRITE)));
    AvOptions options;
    options.Set("movflags", in_fragments_ ? "empty_moov+default_base_moof" : "faststart");
    if (in_fragments_) {
      options.Set("frag_duration", "500000");
      format_->flush_packets = 1;
    }
    LY_RETURN_IF_ERROR(Checked(Av().avformat_write_header(format_, options.get())));
    header_bytes_ = format_->pb->bytes_written;
    return absl::OkStatus();
  }

  absl::Status Add(const Image& image, double seconds) override {
    const int width = Even(image.width()), height = Even(image.height());
    if (rgb_ == nullptr || rgb_->width != width || rgb_->height != height) {
      rgb_ = NewFrame(AV_PIX_FMT_RGB24, width, height);
      scaler_ = NewScaler(*rgb_, *yuv_, *yuv_);
    }
    if (scaler_ == nullptr) return Checked(AVERROR(EINVAL));
    for (ptrdiff_t y = 0; y < height; ++y) {
      std::memcpy(rgb_->data[0] + y * rgb_->linesize[0], image.row(y), size_t{3} * width);
    }
    LY_RETURN_IF_ERROR(Checked(Av().av_frame_make_writable(yuv_.get())));
    Av().sws_scale(scaler_.get(), rgb_->data, rgb_->linesize, 0, height, yuv_->data,
                   yuv_->linesize);
    yuv_->pts = last_tick_ =
        std::max<int64_t>(std::llround(seconds * kTicksPerSecond), last_tick_ + 1);
    LY_RETURN_IF_ERROR(Encode(yuv_.get()));
    return in_fragments_ && format_->pb->bytes_written > header_bytes_ ? file_.Publish()
                                                                       : absl::OkStatus();
  }

  int64_t bytes() const override { return bytes_; }

  absl::Status Finish() override {
    LY_RETURN_IF_ERROR(Encode(nullptr));
    LY_RETURN_IF_ERROR(Checked(Av().av_write_trailer(format_)));
    LY_RETURN_IF_ERROR(Checked(Av().avio_closep(&format_->pb)));
    return file_.Commit();
  }

 private:
  absl::Status Checked(int code) const {
    if (code >= 0) return absl::OkStatus();
    return absl::UnknownError(absl::StrCat(path_, ": cannot write it: ", AvErrorText(code)));
  }

  // A null frame ends the video.
  absl::Status Encode(const AVFrame* frame) {
    int code = Av().avcodec_send_frame(codec_.get(), frame);
    while (code >= 0 && (code = Av().avcodec_receive_packet(codec_.get(), packet_.get())) >= 0) {
      packet_->duration = frame_ticks_;
      bytes_ += packet_->size;
      code = Av().av_write_frame(format_, packet_.get());
    }
    return Checked(code == AVERROR(EAGAIN) || code == AVERROR_EOF ? 0 : code);
  }

  const std::string path_;
  AtomicFile file_;
  const bool in_fragments_;
  int64_t header_bytes_ = 0, bytes_ = 0;
  AVFormatContext* format_ = nullptr;
  AvPointer<AVCodecContext> codec_;
  AvPointer<AVPacket> packet_{Av().av_packet_alloc()};
  AvPointer<AVFrame> rgb_, yuv_;
  AvPointer<SwsContext> scaler_;
  int64_t frame_ticks_ = 0, last_tick_ = -1;
};

}  // namespace

absl::StatusOr<std::unique_ptr<VideoWriter>> VideoWriter::Create(const std::filesystem::path& path,
                                                                 ImageSize size, double fps,
                                                                 bool in_fragments) {
  LY_RETURN_IF_ERROR(About(path.string(), LoadFfmpeg()));
  LY_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  auto writer = std::make_unique<FfmpegWriter>(path, std::move(file), in_fragments);
  LY_RETURN_IF_ERROR(writer->OpenEncoder(EncodedSize(size), fps));
  LY_RETURN_IF_ERROR(writer->OpenContainer());
  return writer;
}

}  // namespace libreyolo
