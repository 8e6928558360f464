#include "libreyolo/pipeline/player.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/net/http.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"

namespace libreyolo {
namespace {

template <class Clock = std::chrono::steady_clock>
double Now() {
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

}  // namespace

bool Player::IsLive() {
  opened_ = Open();
  return live_;
}

absl::Status Player::Open() {
  using enum VideoInput::Kind;
  VideoInput input = {.location = source_.location, .stopped = context_.stopped};
  if (reads_body_) {
    if (!body_) {
      LY_ASSIGN_OR_RETURN(body_, HttpBody::Open(source_.location, context_.stopped));
    }
    input.kind = kPipe;
    input.read = [this](std::span<char> buffer) { return body_->pipe().Read(buffer); };
    input.is_multipart_jpeg = body_->is_multipart();
    live_ |= input.is_multipart_jpeg;
  } else if (source_.kind == Source::Kind::kPipe) {
    input.kind = kPipe;
    input.read = [this](std::span<char> buffer) { return context_.sources.pipe->Read(buffer); };
  } else if (source_.kind == Source::Kind::kCamera) {
    input.kind = kCamera;
  } else if (!source_.is_file()) {
    input.kind = kUrl;
  }
  input.live = live_;
  // Each further thread holds back a frame.
  input.threads =
      live_ || source_.may_be_live() || context_.options.videos_at_once ? 1 : context_.threads;
  LY_ASSIGN_OR_RETURN(video_, VideoReader::Open(std::move(input)));
  const bool has_size = body_ ? body_->has_length() : video_->has_size();
  live_ = video_->duration() == 0 && (live_ || (source_.may_be_live() && !has_size));
  if (live_ && !context_.options.stream_buffer) video_->KeepUp();
  return absl::OkStatus();
}

void Player::Run() {
  if (!opened_) opened_ = Open();
  const absl::Status status = PlayAndReconnect();
  // After a stop, an error only says that the reading was cut off.
  if (context_.stopped()) return;
  if (frames_ > 0)
    context_.queue.Push({.source = &source_, .clip = source_.stem, .ends_clip = true});
  if (!status.ok()) context_.queue.Push({&source_, About(DisplayName(source_.location), status)});
}

void Player::Await() {
  live_ = reads_body_ = true;
  Run();
}

absl::Status Player::PlayAndReconnect() {
  const double patience = context_.options.reconnect_seconds;
  absl::Status status = PlayToItsEnd();
  // A lone source that cannot be opened is more likely mistyped than down.
  if (!live_ || patience == 0 || (frames_ == 0 && context_.sources.items.size() == 1))
    return status;
  double dropped_at = 0, pause = 0;
  for (int64_t frames_at_drop = -1; !context_.stopped(); pause = std::min(2 * pause, 4.0)) {
    if (std::exchange(frames_at_drop, frames_) != frames_) {
      const std::string what = frames_ == 0
                                   ? std::string(status.message())
                                   : absl::StrCat("the stream dropped after ", frames_, " frames");
      Warn(absl::StrCat(DisplayName(source_.location), ": ", what, "; reconnecting."));
      reconnections_ += frames_ > 0 ? 1 : 0;
      dropped_at = Now();
      pause = 0.125;
    } else if (GivesUp(dropped_at)) {
      if (frames_ == 0) return status;
      return absl::UnavailableError(absl::StrCat("the stream dropped and did not come back in ",
                                                 patience, " s: ", status.message()));
    }
    for (const double until = Now() + pause;
         Now() < until && !context_.stopped() && !GivesUp(dropped_at);)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    opened_ = Open();
    status = PlayToItsEnd();
  }
  return absl::OkStatus();
}

bool Player::GivesUp(double dropped_at) const {
  if (context_.options.reconnects_while_others_run)
    dropped_at = std::max(dropped_at, context_.latest_live_frame.load());
  return Now() - dropped_at >= context_.options.reconnect_seconds;
}

absl::Status Player::PlayToItsEnd() {
  absl::Status status = opened_.value_or(absl::OkStatus());
  if (status.ok()) {
    const double start =
        frames_ == 0 ? 0 : seconds_ + std::max(Now() - last_frame_at_, 1 / video_->fps());
    status = Deliver(start, frames_);
  }
  video_ = nullptr;  // Cameras and many servers take one client at a time.
  if (body_ && !body_->status().ok()) status = body_->status();
  body_ = nullptr;
  return status;
}

absl::Status Player::Deliver(double start, int64_t first_index) {
  const FrameOptions& options = context_.options;
  for (int64_t decoded = 0; !context_.stopped(); ++decoded) {
    LY_ASSIGN_OR_RETURN(const bool more, video_->Advance());
    if (!more) break;
    const int64_t index = first_index + decoded + video_->skipped_frames();
    frames_ = index + 1;
    seconds_ = start + video_->seconds();
    last_frame_at_ = Now();
    if (live_) context_.latest_live_frame = last_frame_at_;
    if (index % options.vid_stride != 0) continue;
    Frame frame = {.source = &source_,
                   .stem = absl::StrFormat("%s/%06d", source_.stem, index),
                   .clip = source_.stem,
                   .index = index,
                   .seconds = seconds_,
                   .fps = video_->fps() / options.vid_stride,
                   .live = live_,
                   .timestamp = live_ ? Now<std::chrono::system_clock>() : 0,
                   .reconnections = reconnections_};
    LY_ASSIGN_OR_RETURN(frame.image, video_->Pixels());
    if (live_ && !options.stream_buffer) {
      context_.queue.Replace(std::move(frame));
    } else {
      context_.queue.Push(std::move(frame));
    }
  }
  return absl::OkStatus();
}

}  // namespace libreyolo
