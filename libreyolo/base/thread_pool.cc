#include "libreyolo/base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "libreyolo/base/busy_thread.h"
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

constexpr int kMaxWorkers = 1024;

// The team whose job this thread is working on, if any.
thread_local const void* current_team = nullptr;
thread_local int64_t latest_task_count = 0;

// The threads that have a BusyThread, and whether this is one of them.
std::atomic<int> busy_threads = 0;
thread_local int busy_marks = 0;

}  // namespace

BusyThread::BusyThread() {
  if (busy_marks++ == 0) busy_threads.fetch_add(1, std::memory_order_relaxed);
}

BusyThread::~BusyThread() {
  if (--busy_marks == 0) busy_threads.fetch_sub(1, std::memory_order_relaxed);
}

// What one pool is doing. A worker that was late may still look at it after the job has ended, or
// during the next one, so the team keeps it for as long as it has workers.
struct ThreadPool::Job {
  explicit Job(int threads) : shares(threads) {}

  int threads() const { return static_cast<int>(shares.size()); }

  // Does tasks until none is left or `carry_on` says no. The job cannot end while a thread holds
  // one of its indices, so only then are `task` and `flush_denormals` read.
  template <class CarryOn>
  void Work(int seat, CarryOn carry_on) {
    int64_t done = 0;
    for (int offset = 0; offset < threads(); ++offset) {
      Share& share = shares[(seat + offset) % threads()];
      while (carry_on()) {
        const int64_t index = share.Take(/*from_front=*/offset == 0);
        if (index < 0) break;
        if (done++ == 0 && seat != 0) SetDenormalsFlushed(flush_denormals);
        try {
          (*task)(index);
        } catch (...) {
          if (!failed.exchange(true)) failure = std::current_exception();
        }
      }
    }
    if (done > 0) unfinished.fetch_sub(done, std::memory_order_release);
  }

  std::vector<Share> shares;  // By seat. The caller has seat 0.
  const absl::FunctionRef<void(int64_t)>* task = nullptr;
  bool flush_denormals = false;  // The caller's mode, so that results do not depend on the thread.
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  alignas(64) std::atomic<int64_t> unfinished = 0;

  // Only the caller uses these.
  alignas(64) std::atomic<bool> busy = false;
  std::vector<int> helpers;  // The workers in seats 1 and up.
  int first_choice = 0;      // The worker that had seat 1 last, whose cache may still be useful.
  bool has_pool = true;      // Otherwise another pool of its size may take it over.
};

// Workers, and the jobs that they serve. A caller recruits workers for its job and dismisses them
// after it, so a worker that no job wants stays asleep.
class ThreadPool::Team {
 public:
  explicit Team(int threads) : threads_(threads) {
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { TheTeams().mutex.lock(); }, [] { TheTeams().mutex.unlock(); },
                       [] {
                         for (Team* team : TheTeams().all) team->ForgetParentsThreads();
                         TheTeams().mutex.unlock();
                       });
    const std::lock_guard lock(TheTeams().mutex);
    TheTeams().all.push_back(this);
  }

  ~Team() {
    {
      const std::lock_guard lock(TheTeams().mutex);
      std::erase(TheTeams().all, this);
    }
    stopping_ = true;
    for (int i = 0; i < worker_count_; ++i) workers_[i]->Wake();
    for (int i = 0; i < worker_count_; ++i) workers_[i]->thread.join();
  }

  // It lasts while any pool uses it.
  static std::shared_ptr<Team> OfProcess() {
    const auto fresh = std::make_shared<Team>(DefaultThreadCount());  // This takes the lock too.
    const std::lock_guard lock(TheTeams().mutex);
    if (std::shared_ptr<Team> existing = TheTeams().shared.lock()) return existing;
    fresh->is_shared_ = true;
    TheTeams().shared = fresh;
    return fresh;
  }

  // A pool that asks for more threads than there are cores gets them.
  Job* AddPool(int threads) {
    const std::lock_guard lock(TheTeams().mutex);
    threads_ = std::max<int>(threads_, threads);
    for (Job& job : jobs_) {
      if (job.threads() == threads && !std::exchange(job.has_pool, true)) return &job;
    }
    jobs_.emplace_back(threads).helpers.reserve(threads);
    return &jobs_.back();
  }

  void RemovePool(Job& job) {
    const std::lock_guard lock(TheTeams().mutex);
    job.has_pool = false;
  }

  void Run(Job& job, int64_t count, const absl::FunctionRef<void(int64_t)>& task) {
    const Caller caller(*this);
    if (job.threads() == 1 || job.busy.exchange(true, std::memory_order_acquire)) {
      for (int64_t index = 0; index < count; ++index) task(index);
      return;
    }
    job.task = &task;
    job.flush_denormals = DenormalsFlushed();
    job.unfinished.store(count, std::memory_order_relaxed);
    for (int i = 0; i < job.threads(); ++i)
      job.shares[i].Assign(count * i / job.threads(), count * (i + 1) / job.threads());
    job.Work(0, [&] {
      TakeFairShare(job);  // Between tasks, since other callers come and go during a long job.
      return true;
    });
    // Waits for tasks, not threads: a worker that never got a core delays nobody.
    while (!SpinUntil([&] { return job.unfinished.load(std::memory_order_acquire) == 0; })) {
    }
    while (!job.helpers.empty()) Dismiss(job);
    const std::exception_ptr failure = std::exchange(job.failure, nullptr);
    if (failure) job.failed = false;
    job.busy.store(false, std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
  }

 private:
  struct alignas(64) Worker {
    void Wake() {
      ++calls;
      if (!asleep) return;
      const std::lock_guard lock(mutex);
      wake.notify_one();
    }

    std::atomic<Job*> job = nullptr;  // Null while it is free.
    std::atomic<int> seat = 1;
    std::atomic<uint64_t> calls = 0;
    std::atomic<bool> asleep = false;
    std::mutex mutex;
    std::condition_variable wake;
    std::thread thread;
  };

  // One lock for all that is rare. A fork holds it, so the child finds no change half made.
  struct Teams {
    std::mutex mutex;
    std::vector<Team*> all;
    std::weak_ptr<Team> shared;
  };
  static Teams& TheTeams() {
    static auto* const teams = new Teams;
    return *teams;
  }

  // Counts this thread as one that has a job, unless it is counted as busy already.
  class Caller {
   public:
    explicit Caller(Team& team)
        : team_(team),
          outer_(std::exchange(current_team, &team)),
          count_(team.is_shared_ && busy_marks > 0 ? 0 : 1) {
      team_.callers_.fetch_add(count_, std::memory_order_relaxed);
    }
    ~Caller() {
      team_.callers_.fetch_sub(count_, std::memory_order_relaxed);
      current_team = outer_;
    }

   private:
    Team& team_;
    const void* outer_;
    const int count_;
  };

  void TakeFairShare(Job& job) {
    const int busy = is_shared_ ? busy_threads.load(std::memory_order_relaxed) : 0;
    const int callers = std::max(callers_.load(std::memory_order_relaxed) + busy, 1);
    const int threads =
        std::clamp(threads_.load(std::memory_order_relaxed) / callers, 1, job.threads());
    while (std::ssize(job.helpers) >= threads) Dismiss(job);
    int next = job.helpers.empty() ? job.first_choice : job.helpers.back() + 1;
    while (std::ssize(job.helpers) + 1 < threads) {
      const int worker = ClaimWorker(job, next);
      if (worker < 0) return;
      if (job.helpers.empty()) job.first_choice = worker;
      job.helpers.push_back(worker);
      workers_[worker]->seat.store(static_cast<int>(job.helpers.size()), std::memory_order_relaxed);
      workers_[worker]->Wake();
      next = worker + 1;
    }
  }

  void Dismiss(Job& job) {
    workers_[job.helpers.back()]->job.store(nullptr, std::memory_order_release);
    job.helpers.pop_back();
  }

  // Returns the first free worker from `first` on, starting one if need be, or else -1.
  int ClaimWorker(Job& job, int first) {
    do {
      const int count = worker_count_.load(std::memory_order_acquire);
      for (int i = 0; i < count; ++i) {
        const int worker = (first + i) % count;
        Job* none = nullptr;
        if (workers_[worker]->job.compare_exchange_strong(none, &job)) return worker;
      }
    } while (StartWorker());
    return -1;
  }

  bool StartWorker() {
    const auto is_complete = [&] {
      return worker_count_ >= std::min(threads_ - 1, most_workers_.load());
    };
    if (is_complete()) return false;
    const std::lock_guard lock(TheTeams().mutex);
    if (is_complete()) return false;
    try {
      auto worker = std::make_unique<Worker>();
      worker->thread = std::thread([this, &self = *worker] { Serve(self); });
      workers_[worker_count_] = std::move(worker);
      ++worker_count_;
      return true;
    } catch (const std::exception&) {
      most_workers_ = worker_count_.load();  // The threads that did start do the work.
      return false;
    }
  }

  void Serve(Worker& self) {
    current_team = this;
    for (uint64_t seen = 0; !stopping_;) {
      const auto called = [&] { return self.calls != seen; };
      if (!SpinUntil(called)) {
        std::unique_lock lock(self.mutex);
        self.asleep = true;
        self.wake.wait(lock, called);
        self.asleep = false;
      }
      seen = self.calls;
      Job* const job = self.job.load(std::memory_order_acquire);
      if (!job) continue;
      job->Work(self.seat.load(std::memory_order_relaxed),
                [&] { return self.job.load(std::memory_order_relaxed) == job; });
    }
  }

  // In a forked child, only the thread that forked exists. The others' objects cannot be destroyed.
  void ForgetParentsThreads() {
    for (int i = 0; i < worker_count_; ++i) static_cast<void>(workers_[i].release());
    worker_count_ = 0;
    callers_ = 0;
    busy_threads = busy_marks > 0 ? 1 : 0;
    for (Job& job : jobs_) {
      job.helpers.clear();
      job.busy = false;
    }
  }

  bool is_shared_ = false;
  std::atomic<int> threads_;  // How many may work at once, callers included.
  std::atomic<int> most_workers_ = kMaxWorkers;
  std::atomic<int> worker_count_ = 0;
  std::array<std::unique_ptr<Worker>, kMaxWorkers> workers_;
  std::deque<Job> jobs_;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int> callers_ = 0;
};

ThreadPool::ThreadPool(std::shared_ptr<Team> team, int threads) : team_(std::move(team)) {
  if (team_) job_ = team_->AddPool(std::max(threads, 1));
}

ThreadPool::ThreadPool(int threads)
    : ThreadPool(threads > 1 ? std::make_shared<Team>(threads) : nullptr, threads) {}

ThreadPool ThreadPool::Shared(int threads) { return ThreadPool(Team::OfProcess(), threads); }

ThreadPool::~ThreadPool() {
  if (team_) team_->RemovePool(*job_);
}

int ThreadPool::threads() const { return job_ ? job_->threads() : 1; }

int64_t ThreadPool::LatestTaskCount() { return latest_task_count; }

void ThreadPool::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task) {
  latest_task_count = count;
  if (team_ && count > 1 && count <= UINT32_MAX && current_team != team_.get())
    return team_->Run(*job_, count, task);
  for (int64_t index = 0; index < count; ++index) task(index);
}

}  // namespace libreyolo
