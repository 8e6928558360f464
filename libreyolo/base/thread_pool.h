// The threads that share the work of one kernel call.
#ifndef LIBREYOLO_BASE_THREAD_POOL_H_
#define LIBREYOLO_BASE_THREAD_POOL_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"

namespace libreyolo {

// Workers start when they are first needed. They spin briefly between jobs and then sleep, so an
// idle pool uses no CPU. A pool also works in a forked child, which starts workers of its own.
class ThreadPool {
 public:
  // A pool with workers of its own, such as for tasks that wait for files. `threads` counts the
  // caller, so a pool of one starts no thread.
  explicit ThreadPool(int threads);
  // A share of the process's one set of workers, which all models use. A job gets at most
  // `threads`, and fewer while other jobs run, since the cores are divided equally among them.
  static ThreadPool Shared(int threads);
  ~ThreadPool();

  int threads() const;

  // Calls `task` for each index in [0, count) and returns when all are done. Each thread starts on
  // its own run of consecutive indices, which keeps its cache useful from one job to the next, and
  // then helps the others. Thread-safe: while one caller has this pool, others work alone, and so
  // does a task that calls it again. Rethrows the first exception of a task. Allocates nothing
  // once its workers have started.
  void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task);

  // The `count` of the latest ParallelFor that the calling thread began, for profiles.
  static int64_t LatestTaskCount();

 private:
  class Team;
  struct Job;
  ThreadPool(std::shared_ptr<Team> team, int threads);

  const std::shared_ptr<Team> team_;  // Null for a private pool of one thread.
  Job* job_ = nullptr;                // Owned by the team.
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_THREAD_POOL_H_
