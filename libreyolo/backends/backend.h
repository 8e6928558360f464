// What runs a network. A back end is an ordinary library that is registered by an explicit call.
#ifndef LIBREYOLO_BACKENDS_BACKEND_H_
#define LIBREYOLO_BACKENDS_BACKEND_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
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

namespace cpu {
class PackedLayers;
}  // namespace cpu

// The shape of each of a network's inputs, in order. It owns nothing.
using InputShapes = std::span<const std::span<const int64_t>>;

// A window on memory of any element type. It owns nothing.
struct TensorView {
  DType dtype = DType::kFloat32;
  std::byte* base = nullptr;
  Layout layout;  // In elements.

  static TensorView Of(const View& view) {
    return {DType::kFloat32, reinterpret_cast<std::byte*>(view.base), view.layout};
  }
  // These require kFloat32.
  float* floats() const;
  View AsFloats() const;
};

struct StepInfo {
  std::string name;
  std::string_view kernel;
  Shape output_shape;
  double flops = 0;
  std::string_view output_type = "fp32";
  int64_t tasks = 0;  // Into how many its work was divided, in the latest run that was timed.
};

// A whole prediction, for a session on a device from which only the results should come back.
struct DetectionJob {
  enum class Rows { kCorners, kCentreSizeObjectness, kQuerySigmoid, kQuerySoftmax };
  static constexpr int kNoClass = -1, kUnwanted = -2;

  ImageView image;
  Preprocessing preprocessing;
  Rows rows;
  int row_axis = 1;          // The anchor axis in the output of a detector with anchors.
  bool boxes_first = false;  // The order of the two outputs of a detector with queries.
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
  const std::vector<TensorView>& inputs() const { return inputs_; }
  const std::vector<TensorView>& outputs() const { return outputs_; }
  // The outputs, which must all be kFloat32, until the next run. Allocates nothing once warm.
  std::span<const View> FloatOutputs();
  // The host memory that this session alone keeps.
  int64_t bytes() const { return bytes_; }
  // Empty if the back end does not time its steps.
  const std::vector<StepInfo>& steps() const { return steps_; }

  // If given, `step_ms` receives the time of each step.
  virtual absl::Status Run(ThreadPool& pool, std::span<double> step_ms) = 0;

  // Takes a job for each image of the batch, and fills in its detections and speed without
  // inputs() or outputs(). Fails with Unimplemented if the host has to do that.
  virtual absl::Status Detect(std::span<const DetectionJob>, std::span<Results>) {
    return absl::UnimplementedError("this back end leaves decoding to the host.");
  }

 protected:
  std::vector<TensorView> inputs_, outputs_;
  std::vector<StepInfo> steps_;
  int64_t bytes_ = 0;

 private:
  std::vector<View> float_outputs_;
};

// A network with its weights, for every input shape that it allows. Thread-safe.
class Executable {
 public:
  virtual ~Executable() = default;

  // The session must not outlive this object. `pool` may help to prepare it. SessionCache is what
  // keeps sessions for reuse.
  virtual absl::StatusOr<std::unique_ptr<Session>> NewSession(InputShapes inputs,
                                                              ThreadPool& pool) = 0;
};

struct NetworkSource {
  // The graph holds for any batch, which is the first axis of the first input.
  std::function<graph::Graph(InputShapes)> build;
  StateDict parameters;
  int threads = 1;
  bool half = false;
  Device device;
  bool bf16 = false;       // What `half` means on a GPU, in place of fp16.
  bool finalized = false;  // Lets a GPU multiply in fp8.
  // Optional. Networks with the same parameters and options that share this pack each layer once.
  std::shared_ptr<cpu::PackedLayers> shared_layers;
};

// What the sessions of one network share whatever their batch, for as long as any of them lives.
template <class Part>
class SharedAcrossBatches {
 public:
  // Thread-safe. `make` returns a shared pointer, and runs under the lock.
  template <class Make>
  std::shared_ptr<Part> Get(InputShapes inputs, Make make) {
    Shape key;
    for (const std::span<const int64_t> shape : inputs)
      key.insert(key.end(), shape.begin() + 1, shape.end());
    const std::lock_guard lock(mutex_);
    std::erase_if(parts_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Part> part = parts_[key].lock();
    if (!part) parts_[key] = part = make();
    return part;
  }

 private:
  std::mutex mutex_;
  std::map<Shape, std::weak_ptr<Part>> parts_;
};

using Backend = std::unique_ptr<Executable> (*)(NetworkSource network);

// Thread-safe.
void RegisterBackend(std::string_view name, Backend backend);
absl::StatusOr<Backend> FindBackend(std::string_view name);

}  // namespace libreyolo

#endif  // LIBREYOLO_BACKENDS_BACKEND_H_
