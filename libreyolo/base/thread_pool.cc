#include "libreyolo/base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "libreyolo/base/cpu.h"

namespace libreyolo {
namespace {

// Long enough to bridge the serial moments of a prediction; waking a sleeper costs 50 us or more.
constexpr std::chrono::microseconds kSpinTime{1000};

// Returns false if `ready` stayed false for kSpinTime.
template <class Ready>
bool SpinUntil(Ready ready) {
  for (auto deadline = std::chrono::steady_clock::time_point::max();;) {
    for (int i = 0; i < 256; ++i) {
      if (ready()) return true;
      PauseSpin();
    }
    const auto now = std::chrono::steady_clock::now();
    if (now > deadline) return false;
    deadline = std::min(deadline, now + kSpinTime);
    std::this_thread::yield();  // On a crowded machine, the awaited thread may need this core.
  }
}

// The indices that one thread has yet to do. It takes from the front, and helpers from the back.
class alignas(64) Share {
 public:
  void Assign(uint64_t begin, uint64_t end) {
    range_.store(end << 32 | begin, std::memory_order_release);
  }

  // Returns -1 when none is left.
  int64_t Take(bool from_front) {
    uint64_t range = range_.load(std::memory_order_relaxed);
    while (true) {
      const int64_t begin = static_cast<uint32_t>(range), end = static_cast<uint32_t>(range >> 32);
      if (begin == end) return -1;
      const uint64_t rest = from_front ? range + 1 : range - (uint64_t{1} << 32);
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire)) {
        return from_front ? begin : end - 1;
      }
    }
  }

 private:
  std::atomic<uint64_t> range_ = 0;
};

}  // namespace

class ThreadPool::Team {
 public:
  explicit Team(int threads) : shares_(threads) {
    try {
      for (int i = 1; i < threads; ++i) workers_.emplace_back([this, i] { Serve(i); });
    } catch (const std::system_error&) {
      // The threads that did start take over the other shares.
    }
  }

  ~Team() {
    stopping_ = true;
    Announce();
    for (std::thread& worker : workers_) worker.join();
  }

  int size() const { return static_cast<int>(shares_.size()); }

  // Returns false, having done nothing, if the team is busy.
  bool TryRun(int64_t count, const absl::FunctionRef<void(int64_t)>& task) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    task_ = &task;
    flush_denormals_ = DenormalsFlushed();
    unfinished_.store(count, std::memory_order_relaxed);
    for (int i = 0; i < size(); ++i)
      shares_[i].Assign(count * i / size(), count * (i + 1) / size());
    Announce();
    Work(0);
    // Waits for tasks, not threads: a worker that never got a core delays nobody.
    while (!SpinUntil([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    }
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  void Announce() {
    ++announcements_;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
  }

  void Serve(int self) {
    for (uint64_t seen = 0; !stopping_;) {
      const auto announced = [&] { return announcements_ != seen; };
      if (!SpinUntil(announced)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, announced);
        --sleepers_;
      }
      seen = announcements_;
      Work(self);
    }
  }

  // A job cannot end while a thread holds one of its indices, so only then is `task_` read.
  void Work(int self) {
    int64_t done = 0;
    for (int offset = 0; offset < size(); ++offset) {
      Share& share = shares_[(self + offset) % size()];
      for (int64_t index; (index = share.Take(offset == 0)) >= 0; ++done) {
        if (done == 0 && self != 0) SetDenormalsFlushed(flush_denormals_);
        try {
          (*task_)(index);
        } catch (...) {
          const std::lock_guard lock(mutex_);
          if (!failure_) failure_ = std::current_exception();
        }
      }
    }
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
  }

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  alignas(64) std::atomic<uint64_t> announcements_ = 0;
  const absl::FunctionRef<void(int64_t)>* task_ = nullptr;
  bool flush_denormals_ = false;  // The caller's mode, so that results do not depend on the thread.
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) std::atomic<bool> busy_ = false;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
};

ThreadPool::ThreadPool(int threads) : team_(std::make_unique<Team>(std::max(threads, 1))) {}

ThreadPool::~ThreadPool() = default;

int ThreadPool::threads() const { return team_->size(); }

void ThreadPool::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task) {
  if (count > 1 && count <= UINT32_MAX && threads() > 1 && team_->TryRun(count, task)) return;
  for (int64_t index = 0; index < count; ++index) task(index);
}

}  // namespace libreyolo
