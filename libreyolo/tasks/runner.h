// What a prediction may use. A runner may also time, observe or compare the networks that it runs.
#ifndef LIBREYOLO_TASKS_RUNNER_H_
#define LIBREYOLO_TASKS_RUNNER_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/view.h"
#include "libreyolo/image/preprocess.h"

namespace libreyolo {

// The facts of one prediction. It refers to its model, which must outlive it.
struct RunContext {
  const StateDict& parameters;
  const Preprocessing& preprocessing;
  ThreadPool& pool;
  ImageSize imgsz;     // The user's, or else the checkpoint's.
  bool fixed = false;  // An exported network takes no other size.
};

// Serves one prediction on one thread.
class Runner : public RunContext {
 public:
  using Fill = absl::FunctionRef<void(float* input)>;
  using Read = absl::FunctionRef<absl::Status(std::span<const View> outputs)>;

  // Runs one of the model's networks on one input, which lies as Session::inputs says.
  virtual absl::Status Run(int network, ImageSize input, Fill fill, Read read) = 0;

 protected:
  explicit Runner(const RunContext& context) : RunContext(context) {}
  ~Runner() = default;
};

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_RUNNER_H_
