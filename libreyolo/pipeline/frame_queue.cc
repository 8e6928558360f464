#include "libreyolo/pipeline/frame_queue.h"

#include <algorithm>
#include <utility>

namespace libreyolo {
namespace {

constexpr int64_t kFullAtPixels = int64_t{1} << 27;

int64_t PixelsOf(const Frame& frame) { return int64_t{frame.image.width()} * frame.image.height(); }

}  // namespace

void FrameQueue::Push(Frame frame) {
  std::unique_lock lock(mutex_);
  const int64_t ticket = next_ticket_++;
  changed_.wait(lock, [&] {
    return closed_ || (ticket == served_ticket_ && pushed_ < capacity_ && pixels_ < kFullAtPixels);
  });
  if (closed_) return;
  ++served_ticket_;
  ++pushed_;
  pixels_ += PixelsOf(frame);
  entries_.push_back({std::move(frame), false});
  changed_.notify_all();
}

void FrameQueue::Replace(Frame frame) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  const auto older = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.replaceable && entry.frame.source == frame.source;
  });
  if (older != entries_.end()) {
    older->frame = std::move(frame);
  } else {
    entries_.push_back({std::move(frame), true});
    changed_.notify_all();
  }
}

std::vector<Frame> FrameQueue::Pop(int count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closed_ || !entries_.empty(); });
  std::vector<Frame> taken;
  for (; !entries_.empty() && std::ssize(taken) < count; entries_.pop_front()) {
    auto& [frame, replaceable] = entries_.front();
    if (!replaceable) {
      --pushed_;
      pixels_ -= PixelsOf(frame);
    }
    taken.push_back(std::move(frame));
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
