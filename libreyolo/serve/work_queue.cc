#include "libreyolo/serve/work_queue.h"

#include <chrono>
#include <exception>
#include <optional>

#include "libreyolo/base/busy_thread.h"
#include "libreyolo/base/status.h"
#include "libreyolo/serve/refusal.h"

namespace libreyolo::serve {
namespace {

constexpr std::chrono::milliseconds kPatience{50};

absl::Status WithoutExceptions(const WorkQueue::Work& work, const std::atomic<bool>& stop) {
  try {
    return work(stop);
  } catch (const std::bad_alloc&) {
    return Fail(kBusy, "The server has too little memory for this.", "Send a smaller image.");
  } catch (const std::exception& error) {
    return Fail(kInternal, error.what());
  }
}

}  // namespace

struct WorkQueue::Item {
  const Work& work;
  const std::function<absl::Status()>& still_wanted;
  std::atomic<bool> stop = false;
  std::optional<absl::Status> outcome;
  std::condition_variable done;
};

WorkQueue::WorkQueue(int threads, int capacity) : capacity_(capacity) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back(&WorkQueue::TakeWork, this);
}

WorkQueue::~WorkQueue() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  arrived_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

absl::Status WorkQueue::CheckRoom() const {
  const std::lock_guard lock(mutex_);
  return CheckRoomLocked();
}

absl::Status WorkQueue::CheckRoomLocked() const {
  if (std::ssize(waiting_) + running_ < capacity_ + std::ssize(threads_)) return absl::OkStatus();
  return Fail(kBusy, "This model's queue is full.", "Try again in a second.");
}

absl::Status WorkQueue::Run(const Work& work, const std::function<absl::Status()>& still_wanted) {
  Item item = {work, still_wanted};
  const auto is_done = [&] { return item.outcome.has_value(); };
  std::unique_lock lock(mutex_);
  LY_RETURN_IF_ERROR(CheckRoomLocked());
  waiting_.push_back(&item);
  arrived_.notify_one();
  while (!item.done.wait_for(lock, kPatience, is_done)) {
    absl::Status wanted = still_wanted();
    if (wanted.ok()) continue;
    item.stop = true;
    if (std::erase(waiting_, &item) > 0) return wanted;
    item.done.wait(lock, is_done);
    if (!item.outcome->ok()) return wanted;
  }
  return *item.outcome;
}

WorkQueue::Load WorkQueue::load() const {
  const std::lock_guard lock(mutex_);
  return {static_cast<int>(waiting_.size()), running_};
}

void WorkQueue::TakeWork() {
  std::unique_lock lock(mutex_);
  while (true) {
    arrived_.wait(lock, [&] { return closing_ || !waiting_.empty(); });
    if (closing_) return;
    const BusyThread busy;
    while (!waiting_.empty()) {
      Item& item = *waiting_.front();
      waiting_.pop_front();
      absl::Status outcome = item.still_wanted();
      if (outcome.ok()) {
        ++running_;
        lock.unlock();
        outcome = WithoutExceptions(item.work, item.stop);
        lock.lock();
        --running_;
      }
      item.outcome = std::move(outcome);
      item.done.notify_one();
    }
  }
}

}  // namespace libreyolo::serve
