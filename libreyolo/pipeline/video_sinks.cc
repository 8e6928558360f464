#include "libreyolo/pipeline/video_sinks.h"

#include <deque>
#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "libreyolo/base/io/file_names.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/video/writer.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

class VideoFile final : public FrameSink {
 public:
  VideoFile(fs::path path, bool in_fragments)
      : path_(std::move(path)), in_fragments_(in_fragments) {}

  absl::Status Add(const Frame& frame) override {
    if (!writer_) {
      LY_ASSIGN_OR_RETURN(writer_,
                          VideoWriter::Create(path_, frame.image.size(), frame.fps, in_fragments_));
      start_ = frame.seconds;
      size_ = frame.image.size();
    }
    return writer_->Add(frame.image, frame.seconds - start_);
  }
  absl::Status Finish() override { return writer_ ? writer_->Finish() : absl::OkStatus(); }

  // These require a frame to have been added.
  bool Suits(const Frame& frame, double most_seconds) const {
    return frame.image.size() == size_ && frame.seconds - start_ < most_seconds;
  }
  int64_t bytes() const { return writer_->bytes(); }
  const fs::path& path() const { return path_; }

 private:
  const fs::path path_;
  const bool in_fragments_;
  std::unique_ptr<VideoWriter> writer_;
  double start_ = 0;
  ImageSize size_;
};

class VideoSegments final : public FrameSink {
 public:
  VideoSegments(fs::path path, const Recording& recording)
      : path_(std::move(path)), recording_(recording) {}

  absl::Status Add(const Frame& frame) override {
    const bool is_full = current_ && current_->bytes() >= recording_.most_bytes / kLeastSegments;
    if (is_full || (current_ && !current_->Suits(frame, recording_.segment_seconds)))
      LY_RETURN_IF_ERROR(Finish());
    if (!current_) {
      MakeRoom();
      current_ = std::make_unique<VideoFile>(NextName(), /*in_fragments=*/true);
    }
    return current_->Add(frame);
  }

  absl::Status Finish() override {
    const std::unique_ptr<VideoFile> file = std::move(current_);
    if (!file) return absl::OkStatus();
    LY_RETURN_IF_ERROR(file->Finish());
    std::error_code moved_away;
    const auto bytes = static_cast<int64_t>(fs::file_size(file->path(), moved_away));
    kept_bytes_ += kept_.emplace_back(file->path(), moved_away ? 0 : bytes).second;
    return absl::OkStatus();
  }

 private:
  // The limit is kept by deleting whole segments, so each takes a small part of it.
  static constexpr int kLeastSegments = 8;

  // It leaves room for two, as a segment ends only after it has passed its share.
  void MakeRoom() {
    for (; !kept_.empty() &&
           kept_bytes_ > recording_.most_bytes - 2 * (recording_.most_bytes / kLeastSegments);
         kept_.pop_front()) {
      WarnOnce("", "The saved video has reached max_video_mb, so its oldest segments are deleted.");
      std::error_code moved_away;
      fs::remove(kept_.front().first, moved_away);
      kept_bytes_ -= kept_.front().second;
    }
  }

  fs::path NextName() {
    while (true) {
      fs::path name = path_;
      if (++number_ > 1)
        name.replace_filename(absl::StrFormat("%s-%04d.mp4", path_.stem().string(), number_));
      if (std::error_code absent;
          (number_ == 1 && recording_.replaces_first) || !fs::exists(name, absent))
        return name;
    }
  }

  const fs::path path_;
  const Recording recording_;
  std::unique_ptr<VideoFile> current_;
  int64_t number_ = 0;
  std::deque<std::pair<fs::path, int64_t>> kept_;  // With their bytes, oldest first.
  int64_t kept_bytes_ = 0;
};

absl::Status CheckVideoName(const fs::path& path) {
  if (ExtensionOf(path.native()) == ".mp4") return absl::OkStatus();
  return absl::InvalidArgumentError(path.string() + ": the name of a video must end in .mp4.");
}

}  // namespace

NewSink NewVideoFile(const fs::path& path) {
  LY_RETURN_IF_ERROR(CheckVideoName(path));
  return std::make_unique<VideoFile>(path, /*in_fragments=*/false);
}

NewSink NewVideoSegments(const fs::path& path, const Recording& recording) {
  LY_RETURN_IF_ERROR(CheckVideoName(path));
  return std::make_unique<VideoSegments>(path, recording);
}

}  // namespace libreyolo
