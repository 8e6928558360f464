#include "libreyolo/pipeline/frame_queue.h"

#include <utility>

namespace libreyolo {
namespace {

constexpr int64_t kFullAtPixels = int64_t{1} << 27;

int64_t PixelsOf(const Frame& frame) { return int64_t{frame.image.width()} * frame.image.height(); }

}  // namespace

void FrameQueue::Push(Frame frame) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] {
    return closed_ || (std::ssize(frames_) < capacity_ && pixels_ < kFullAtPixels);
  });
  if (closed_) return;
  pixels_ += PixelsOf(frame);
  frames_.push_back(std::move(frame));
  changed_.notify_all();
}

void FrameQueue::Replace(Frame frame) {
  {
    const std::lock_guard lock(mutex_);
    frames_.clear();
    pixels_ = 0;
  }
  Push(std::move(frame));
}

std::vector<Frame> FrameQueue::Pop(int count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closed_ || !frames_.empty(); });
  std::vector<Frame> taken;
  for (; !frames_.empty() && std::ssize(taken) < count; frames_.pop_front()) {
    pixels_ -= PixelsOf(frames_.front());
    taken.push_back(std::move(frames_.front()));
  }
  changed_.notify_all();
  return taken;
}

void FrameQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

}  // namespace libreyolo
