// What a prediction of several steps may use.
#ifndef LIBREYOLO_TASKS_RUNNER_H_
#define LIBREYOLO_TASKS_RUNNER_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/view.h"

namespace libreyolo {

class Runner {
 public:
  using Fill = absl::FunctionRef<void(float* input)>;
  using Read = absl::FunctionRef<absl::Status(std::span<const View> outputs)>;

  // Runs one of the model's networks on one input, which lies as Session::inputs says.
  virtual absl::Status Run(int network, ImageSize input, Fill fill, Read read) = 0;

  const StateDict& parameters;
  ThreadPool& pool;
  const ImageSize imgsz;  // The user's, or else the checkpoint's.
  const bool fixed;       // An exported network takes no other size.

 protected:
  Runner(const StateDict& weights, ThreadPool& threads, ImageSize size, bool only)
      : parameters(weights), pool(threads), imgsz(size), fixed(only) {}
  ~Runner() = default;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_RUNNER_H_
