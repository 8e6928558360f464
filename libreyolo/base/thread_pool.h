// The threads that share the work of one kernel call.
#ifndef LIBREYOLO_BASE_THREAD_POOL_H_
#define LIBREYOLO_BASE_THREAD_POOL_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"

namespace libreyolo {

// Workers spin briefly between jobs and then sleep, so an idle pool uses no CPU.
class ThreadPool {
 public:
  // `threads` counts the caller, so a pool of one starts no thread.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const;

  // Calls `task` for each index in [0, count) and returns when all are done. Each thread starts on
  // its own run of consecutive indices, which keeps its cache useful from one job to the next, and
  // then helps the others. Thread-safe: while one caller has the workers, others work alone.
  // Rethrows the first exception of a task. Allocates nothing.
  void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task);

 private:
  class Team;
  std::unique_ptr<Team> team_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_THREAD_POOL_H_
