#include "libreyolo/pipeline/read_frames.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/net/http.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/image/signature.h"
#include "libreyolo/video/reader.h"

namespace libreyolo {
namespace {

using Kind = Source::Kind;
// Nothing, where the source turned out not to be an image.
using MaybeImage = std::optional<absl::StatusOr<Image>>;

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

absl::Status TooLarge() {
  return absl::ResourceExhaustedError(
      absl::StrCat("the image is over ", kMaxImageFileBytes, " bytes."));
}

bool IsNoImage(std::string_view head) {
  return head.size() >= kSignatureBytes && SignatureOf(head) == Signature::kNone;
}

absl::Status CheckAnswer(const HttpResponses& responses) {
  const int code = responses.back().status;
  if (code == 200) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("the server answered with HTTP status ", code, "."));
}

class Reader {
 public:
  Reader(const Sources& sources, const FrameOptions& options, int threads,
         const std::function<bool()>& stopped, FrameQueue& queue)
      : sources_(sources), options_(options), threads_(threads), stopped_(stopped), queue_(queue) {
    if (sources.pipe != nullptr) sources.pipe->StopWhen(stopped);
  }

  void ReadAll() {
    const std::vector<Source>& items = sources_.items;
    const int64_t step = options_.sequence.empty() ? 1 : options_.vid_stride;
    const int64_t count = (std::ssize(items) + step - 1) / step;
    ThreadPool pool(static_cast<int>(std::min<int64_t>(threads_, count)));
    for (int64_t first = 0; first < count && !stopped_(); first += threads_) {
      std::vector<MaybeImage> images(std::min<int64_t>(threads_, count - first));
      pool.ParallelFor(std::ssize(images),
                       [&](int64_t i) { images[i] = AsImage(items[(first + i) * step]); });
      for (int64_t i = 0; i < std::ssize(images) && !stopped_(); ++i) {
        Deliver((first + i) * step, std::move(images[i]));
      }
    }
  }

 private:
  void Deliver(int64_t index, MaybeImage image) {
    const Source& source = sources_.items[index];
    Frame frame = {
        &source, image ? image->status() : About(DisplayName(source.location), ReadVideo(source))};
    if (image && image->ok()) {
      frame.image = *std::move(*image);
      frame.stem = source.stem;
      if (!options_.sequence.empty()) {
        frame.clip = options_.sequence;
        frame.index = index;
        frame.seconds = static_cast<double>(index) / options_.sequence_fps;
        frame.fps = options_.sequence_fps / options_.vid_stride;
      }
    }
    // After a stop, an error only says that the reading was cut off.
    if ((image || !frame.status.ok()) && !stopped_()) queue_.Push(std::move(frame));
  }

  MaybeImage AsImage(const Source& source) const {
    if (source.kind == Kind::kSample) return DecodeImage(SampleImageFile());
    if (source.kind == Kind::kPipe) return PipedImage(source.location);
    if (std::error_code absent;
        source.is_file() && std::filesystem::is_other(source.location, absent)) {
      return absl::InvalidArgumentError(
          source.location + ": it is a pipe or a device, which can only be the one source.");
    }
    if (source.kind != Kind::kImage && source.kind != Kind::kUnknown) return std::nullopt;
    if (IsHttpUrl(source.location)) return FetchedImage(source);
    if (source.kind == Kind::kUnknown) {
      char head[kSignatureBytes];
      std::ifstream file(source.location, std::ios::binary);
      if (file.read(head, sizeof head) && IsNoImage({head, sizeof head})) return std::nullopt;
    }
    return ReadImage(source.location);
  }

  MaybeImage PipedImage(const std::string& name) const {
    if (IsNoImage(sources_.pipe->Peek(kSignatureBytes))) return std::nullopt;
    const std::string_view bytes = sources_.pipe->Peek(kMaxImageFileBytes + 1);
    if (std::ssize(bytes) > kMaxImageFileBytes) return About(name, TooLarge());
    // The end of one JPEG or PNG, and the start of the next.
    if (bytes.find("\xFF\xD9\xFF\xD8") != bytes.npos ||
        bytes.find("\x60\x82\x89PNG") != bytes.npos) {
      Warn(name + ": only the first of its images is read. Pipe their paths, or a video.");
    }
    return About(name, DecodeImage(bytes));
  }

  MaybeImage FetchedImage(const Source& source) const {
    std::string bytes;
    const auto is_video = [&] { return source.kind == Kind::kUnknown && IsNoImage(bytes); };
    const absl::Status status =
        HttpGet({source.location}, CheckAnswer, [&](std::string_view piece) {
          bytes += piece;
          if (is_video() || stopped_()) return absl::CancelledError();
          return std::ssize(bytes) > kMaxImageFileBytes ? TooLarge() : absl::OkStatus();
        });
    if (is_video()) return std::nullopt;
    return About(DisplayName(source.location), status.ok() ? DecodeImage(bytes) : status);
  }

  VideoInput InputOf(const Source& source) const {
    using enum VideoInput::Kind;
    const bool remote = source.kind == Kind::kStream || IsHttpUrl(source.location);
    return {.kind = source.kind == Kind::kPipe     ? kPipe
                    : source.kind == Kind::kCamera ? kCamera
                    : remote                       ? kUrl
                                                   : kFile,
            .location = source.location,
            .read = [this](std::span<char> buffer) { return sources_.pipe->Read(buffer); },
            .stopped = stopped_,
            .threads = source.live() ? 1 : threads_};  // Each further thread holds back a frame.
  }

  // Where a video has got to. It lasts through reconnections.
  struct Position {
    int64_t frames = 0;
    double seconds = 0;
    double clock = 0;  // When the last frame came.
  };

  absl::Status ReadVideo(const Source& source) {
    const VideoInput input = InputOf(source);
    LY_ASSIGN_OR_RETURN(std::unique_ptr<VideoReader> video, VideoReader::Open(input));
    const bool may_be_live =
        source.live() || (source.kind == Kind::kUnknown && input.kind == VideoInput::Kind::kUrl);
    const bool live = may_be_live && video->duration() == 0;
    Position position;
    absl::Status status = Play(*video, source, live, position);
    video = nullptr;  // Cameras and many servers take one client at a time.
    if (!live || position.frames == 0 || options_.reconnect_seconds == 0) return status;

    double dropped_at = 0, pause = 0;
    for (int64_t frames_at_drop = 0; !stopped_(); pause = std::min(2 * pause, 4.0)) {
      if (std::exchange(frames_at_drop, position.frames) != position.frames) {
        Warn(absl::StrCat(DisplayName(source.location), ": the stream dropped after ",
                          position.frames, " frames; reconnecting."));
        dropped_at = Now();
        pause = 0.125;
      } else if (Now() - dropped_at >= options_.reconnect_seconds) {
        return absl::UnavailableError(absl::StrCat("the stream dropped and did not come back in ",
                                                   options_.reconnect_seconds,
                                                   " s: ", status.message()));
      }
      SleepUntil(std::min(Now() + pause, dropped_at + options_.reconnect_seconds));
      const auto again = VideoReader::Open(input);
      status = again.ok() ? Play(**again, source, live, position) : again.status();
    }
    return absl::OkStatus();
  }

  absl::Status Play(VideoReader& video, const Source& source, bool live, Position& position) {
    const double start = position.frames == 0
                             ? 0
                             : position.seconds + std::max(Now() - position.clock, 1 / video.fps());
    while (!stopped_()) {
      LY_ASSIGN_OR_RETURN(const bool more, video.Advance());
      if (!more) break;
      const int64_t index = position.frames;
      position = {index + 1, start + video.seconds(), Now()};
      if (index % options_.vid_stride != 0) continue;
      Frame frame = {.source = &source,
                     .stem = absl::StrFormat("%s/%06d", source.stem, index),
                     .clip = source.stem,
                     .index = index,
                     .seconds = position.seconds,
                     .fps = video.fps() / options_.vid_stride,
                     .live = live};
      LY_ASSIGN_OR_RETURN(frame.image, video.Pixels());
      if (live && !options_.stream_buffer) {
        queue_.Replace(std::move(frame));
      } else {
        queue_.Push(std::move(frame));
      }
    }
    return absl::OkStatus();
  }

  void SleepUntil(double time) const {
    while (Now() < time && !stopped_()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }

  const Sources& sources_;
  const FrameOptions& options_;
  const int threads_;
  const std::function<bool()>& stopped_;
  FrameQueue& queue_;
};

}  // namespace

void ReadFrames(const Sources& sources, const FrameOptions& options, int threads,
                const std::function<bool()>& stopped, FrameQueue& queue) {
  Reader(sources, options, threads, stopped, queue).ReadAll();
}

}  // namespace libreyolo
