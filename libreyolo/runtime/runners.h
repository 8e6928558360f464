// The runners that a prediction can be given, to time it or to compare two models on its inputs.
#ifndef LIBREYOLO_RUNTIME_RUNNERS_H_
#define LIBREYOLO_RUNTIME_RUNNERS_H_

#include <span>
#include <vector>

#include "libreyolo/base/stopwatch.h"
#include "libreyolo/runtime/loaded_model.h"
#include "libreyolo/tasks/runner.h"

namespace libreyolo {

// Runs a model's networks on its own back end, and times the stages.
class SessionRunner final : public Runner {
 public:
  SessionRunner(const LoadedModel& model, ImageSize size)
      : Runner(model.ContextAt(size)), model_(model) {}

  absl::Status Run(int network, ImageSize input, Fill fill, Read read) override;

  const Speed& speed() const { return speed_; }

 private:
  const LoadedModel& model_;
  Speed speed_;
  Stopwatch watch_;
};

// Runs the networks of two models on each input. The prediction goes on with the first's outputs.
class ComparingRunner final : public Runner {
 public:
  ComparingRunner(const LoadedModel& reference, const LoadedModel& other, ImageSize size)
      : Runner(other.ContextAt(size)), reference_(reference), other_(other) {}

  absl::Status Run(int network, ImageSize input, Fill fill, Read read) override;

  // The largest RelativeError of any output so far.
  double largest_error() const { return largest_error_; }

 private:
  const LoadedModel& reference_;
  const LoadedModel& other_;
  double largest_error_ = 0;
};

// What a job predicts on in place of `image`: all of it, or for a model whose cost grows with the
// image, its centre at the input's size. The result refers to the same pixels.
ImageView TrialView(const ModelParts& model, const ImageView& image, ImageSize input);

}  // namespace libreyolo

#endif  // LIBREYOLO_RUNTIME_RUNNERS_H_
