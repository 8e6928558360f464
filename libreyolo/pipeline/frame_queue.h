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

  // Waits for room. A closed queue drops the frame.
  void Push(Frame frame);
  // Drops the frames that wait, so that a slow consumer gets the newest.
  void Replace(Frame frame);
  // Waits for a frame, and takes up to `count`. Empty once the queue is closed and drained.
  std::vector<Frame> Pop(int count);

  void Close();
  bool closed() const { return closed_; }

 private:
  const int64_t capacity_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Frame> frames_;
  int64_t pixels_ = 0;
  std::atomic<bool> closed_ = false;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_FRAME_QUEUE_H_
