// Ending a prediction early, from another thread.
#ifndef LIBREYOLO_BASE_CANCEL_H_
#define LIBREYOLO_BASE_CANCEL_H_

#include <atomic>
#include <utility>

#include "absl/status/status.h"

namespace libreyolo {

// While it lives, Check looks at `flag` on this thread. That may be null.
class ScopedCancel {
 public:
  explicit ScopedCancel(const std::atomic<bool>* flag) : outer_(std::exchange(current_, flag)) {}
  ScopedCancel(const ScopedCancel&) = delete;
  ~ScopedCancel() { current_ = outer_; }

  // Long work calls this between its steps.
  static absl::Status Check() {
    return current_ && current_->load(std::memory_order_relaxed)
               ? absl::CancelledError("the call was cancelled.")
               : absl::OkStatus();
  }

 private:
  static inline thread_local const std::atomic<bool>* current_ = nullptr;
  const std::atomic<bool>* const outer_;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_CANCEL_H_
