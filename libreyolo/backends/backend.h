// What runs a network. A back end is an ordinary library that is registered by an explicit call.
#ifndef LIBREYOLO_BACKENDS_BACKEND_H_
#define LIBREYOLO_BACKENDS_BACKEND_H_

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "libreyolo/backends/devices.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/view.h"
#include "libreyolo/graph/graph.h"
#include "libreyolo/image/preprocess.h"

namespace libreyolo {

struct StepInfo {
  std::string name;
  std::string_view kernel;
  Shape output_shape;
  double flops = 0;
};

// A whole prediction, for a session on a device from which only the results should come back.
struct DetectionJob {
  enum class Rows { kCorners, kCentreSizeObjectness, kQuerySigmoid, kQuerySoftmax };
  static constexpr int kNoClass = -1, kUnwanted = -2;

  ImageView image;
  Preprocessing preprocessing;
  Rows rows;
  int row_axis = 1;          // Of the one output of a detector with anchors.
  bool boxes_first = false;  // Of the two outputs of one with queries.
  // The class of a column of scores. One that is kNoClass takes a place among the best `max_det`.
  absl::FunctionRef<int(int)> class_of;
  int max_candidates;
  const PredictOptions& options;
};

// A network that is ready to run on inputs of one shape. One thread at a time may use it.
class Session {
 public:
  virtual ~Session() = default;

  // In the order of the graph's. Four-dimensional inputs are dense and channels last, and others
  // row-major. A run may overwrite the inputs, and writing the inputs may overwrite the outputs.
  const std::vector<View>& inputs() const { return inputs_; }
  const std::vector<View>& outputs() const { return outputs_; }
  // Empty if the back end does not time its steps.
  const std::vector<StepInfo>& steps() const { return steps_; }

  // If given, `step_ms` receives the time of each step.
  virtual absl::Status Run(ThreadPool& pool, std::span<double> step_ms) = 0;

  // Fills in the detections and the speed, without inputs() or outputs(). Fails with Unimplemented
  // if the host has to do that.
  virtual absl::Status Detect(const DetectionJob&, Results&) {
    return absl::UnimplementedError("this back end leaves decoding to the host.");
  }

 protected:
  std::vector<View> inputs_, outputs_;
  std::vector<StepInfo> steps_;
};

// A network with its weights, for every input size that it allows. Thread-safe.
class Executable {
 public:
  virtual ~Executable() = default;

  // Lends `use` a session for one image.
  using User = absl::FunctionRef<absl::Status(Session&)>;
  virtual absl::Status Use(ImageSize size, ThreadPool& pool, User use) = 0;
};

struct NetworkSource {
  std::function<graph::Graph(ImageSize)> build;
  StateDict parameters;
  int threads = 1;
  bool half = false;
  Device device;
  bool bf16 = false;       // What `half` means on a GPU, in place of fp16.
  bool finalized = false;  // Lets a GPU multiply in fp8.
};

using Backend = std::unique_ptr<Executable> (*)(NetworkSource network);

// Thread-safe.
void RegisterBackend(std::string_view name, Backend backend);
absl::StatusOr<Backend> FindBackend(std::string_view name);

}  // namespace libreyolo

#endif  // LIBREYOLO_BACKENDS_BACKEND_H_
