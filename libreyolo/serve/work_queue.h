// One model's threads, and the requests that wait for them.
#ifndef LIBREYOLO_SERVE_WORK_QUEUE_H_
#define LIBREYOLO_SERVE_WORK_QUEUE_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/status.h"

namespace libreyolo::serve {

// Thread-safe. Work is done in the order of its arrival.
class WorkQueue {
 public:
  // `stop` turns true when nobody waits for the result any more.
  using Work = std::function<absl::Status(const std::atomic<bool>& stop)>;

  // `capacity` pieces of work may wait while every thread has one.
  WorkQueue(int threads, int capacity);
  ~WorkQueue();  // No call of Run may be going on.

  // Fails with kBusy if Run would.
  absl::Status CheckRoom() const;
  // Runs `work` on one of the threads, and waits for it. Meanwhile it calls `still_wanted` now and
  // then. An error from that is returned, and the work is dropped or, if it has begun, told to
  // stop.
  absl::Status Run(const Work& work, const std::function<absl::Status()>& still_wanted);

  struct Load {
    int waiting = 0, running = 0;
  };
  Load load() const;

 private:
  struct Item;

  absl::Status CheckRoomLocked() const;
  void TakeWork();

  const int capacity_;
  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Item*> waiting_;
  int running_ = 0;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_WORK_QUEUE_H_
