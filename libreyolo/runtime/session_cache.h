// Keeps the sessions of every back end for reuse, within one budget of memory.
#ifndef LIBREYOLO_RUNTIME_SESSION_CACHE_H_
#define LIBREYOLO_RUNTIME_SESSION_CACHE_H_

#include <cstdint>
#include <list>
#include <memory>

#include "absl/functional/function_ref.h"
#include "libreyolo/backends/backend.h"

namespace libreyolo {

// The sessions of one network. It keeps those of its kShapes latest input shapes, until the kernel
// registry changes. Thread-safe.
//
// All caches of the process share one budget of bytes. Over it, idle sessions are freed, oldest
// first, and a caller waits for a session that is in use rather than adding another. Each network
// may always keep its latest session, however large.
class SessionCache {
 public:
  static constexpr size_t kShapes = 4;
  // An idle session of this size gives way to any new shape.
  static constexpr int64_t kLargeSessionBytes = 256 << 20;

  explicit SessionCache(std::unique_ptr<Executable> executable);
  ~SessionCache();  // No session may be in use.

  // Lends `use` a session, which is freed afterwards if it failed with Internal or
  // ResourceExhausted. Allocates nothing if one is idle.
  using User = absl::FunctionRef<absl::Status(Session&)>;
  absl::Status Use(InputShapes inputs, ThreadPool& pool, User use);

  // The budget is LIBREYOLO_PLAN_MEMORY_MB, or else a quarter of the machine's or container's
  // memory.
  static void SetBudget(int64_t bytes);
  // The bytes of all sessions of the process, idle or in use.
  static int64_t TotalBytes();

 private:
  struct Entry;
  struct Process;
  class Lease;

  std::list<Entry>::iterator EntryFor(InputShapes inputs);

  const std::unique_ptr<Executable> executable_;
  std::list<Entry> entries_;  // Latest first.
};

}  // namespace libreyolo

#endif  // LIBREYOLO_RUNTIME_SESSION_CACHE_H_
