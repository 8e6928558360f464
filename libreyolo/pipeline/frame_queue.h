// The frames that wait between two stages of the pipeline.
#ifndef LIBREYOLO_PIPELINE_FRAME_QUEUE_H_
#define LIBREYOLO_PIPELINE_FRAME_QUEUE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "libreyolo/pipeline/frame.h"

namespace libreyolo {

// Thread-safe. Full at `capacity` frames, or sooner if they are large.
class FrameQueue {
 public:
  explicit FrameQueue(int64_t capacity) : capacity_(capacity) {}

  // Waits for room, in turn with other callers. A closed queue drops the frame.
  void Push(Frame frame);
  // Never waits. The frame takes the place of one that its source gave in the same way, so a slow
  // consumer gets each source's newest frame, and the sources in turn.
  void Replace(Frame frame);
  // Waits for a frame, and takes up to `count`. Empty once the queue is closed and drained.
  std::vector<Frame> Pop(int count);

  void Close();
  bool closed() const { return closed_; }

 private:
  struct Entry {
    Frame frame;
    bool replaceable;
  };

  const int64_t capacity_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  int64_t pushed_ = 0, pixels_ = 0;  // These count the entries that are not replaceable.
  int64_t next_ticket_ = 0, served_ticket_ = 0;
  std::atomic<bool> closed_ = false;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_FRAME_QUEUE_H_
