// Turns one video, camera or stream into frames, and reconnects a live one.
#ifndef LIBREYOLO_PIPELINE_PLAYER_H_
#define LIBREYOLO_PIPELINE_PLAYER_H_

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "libreyolo/pipeline/http_body.h"
#include "libreyolo/pipeline/read_frames.h"
#include "libreyolo/video/reader.h"

namespace libreyolo {

// What the players of one run share.
struct PlayerContext {
  const Sources& sources;
  const FrameOptions& options;
  const int threads;
  const std::function<bool()>& stopped;
  FrameQueue& queue;
  std::atomic<double> latest_live_frame = 0;  // When any live source gave one.
};

class Player {
 public:
  // `body` is the source's answer, if that has been opened already.
  Player(PlayerContext& context, const Source& source, std::unique_ptr<HttpBody> body = nullptr)
      : context_(context), source_(source), body_(std::move(body)), reads_body_(body_ != nullptr) {}

  // Opens the source, which is all that it takes to know.
  bool IsLive();
  // Gives the queue its frames, their end, and then any error.
  void Run();
  // The same for an HTTP address that has not answered, and is taken for a camera.
  void Await();

 private:
  absl::Status Open();
  absl::Status PlayAndReconnect();
  absl::Status PlayToItsEnd();
  absl::Status Deliver(double start, int64_t first_index);
  bool GivesUp(double dropped_at) const;

  PlayerContext& context_;
  const Source& source_;
  std::unique_ptr<HttpBody> body_;
  bool reads_body_;
  std::unique_ptr<VideoReader> video_;
  std::optional<absl::Status> opened_;  // The outcome of the latest Open.
  bool live_ = source_.live();

  // These last through reconnections.
  int64_t frames_ = 0;
  double seconds_ = 0;
  double last_frame_at_ = 0;
  int reconnections_ = 0;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_PLAYER_H_
