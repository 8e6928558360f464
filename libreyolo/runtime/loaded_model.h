// What a Model holds, and what every job works with.
#ifndef LIBREYOLO_RUNTIME_LOADED_MODEL_H_
#define LIBREYOLO_RUNTIME_LOADED_MODEL_H_

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "libreyolo/backends/backend.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/model.h"
#include "libreyolo/models/family.h"
#include "libreyolo/quantize/states.h"
#include "libreyolo/runtime/session_cache.h"
#include "libreyolo/tasks/task.h"

namespace libreyolo {

struct ForeignFile;

// All that makes up a model apart from what runs it. Copies share the weights, so a job makes a
// variant of a model by changing a copy and passing it to MakeModel.
struct ModelParts {
  Checkpoint checkpoint;  // Without tensors if the model came from an exported file.
  models::Definition definition;
  const Task* task = nullptr;
  ModelInfo info;
  LoadOptions options;
  Device device;
  StateDict parameters;
  std::optional<bool> fused_attention;  // Overrides the family's choice.

  // Set for a quantized checkpoint; the recipe is null otherwise. `parameters` lacks these weights.
  quantize::Manifest manifest;
  std::vector<quantize::Module> modules;
  graph::QuantizedModules quantized;

  // For a model that reads text. The first call reads the vocabulary. Thread-safe.
  std::function<absl::StatusOr<const text::Tokenizer*>()> tokenizer;
  // Set for a model that takes classes, so that all its variants pack the image network once.
  std::shared_ptr<cpu::PackedLayers> shared_layers;
  bool has_classes = false;  // Set by Model::WithClasses.

  std::shared_ptr<const ForeignFile> foreign;  // Set for an ONNX file from another trainer.

  bool awaits_classes() const { return info.takes_classes && !has_classes; }
  bool exported() const { return checkpoint.tensors.empty(); }
  // The input size that a network has unless the user or the image asks for another.
  ImageSize UsualSize(int network) const;
  graph::Graph Build(ImageSize size, int network = 0) const;
  // The shape of a network's input for one image, or one sequence of tokens.
  Shape InputShape(ImageSize size, int network) const;
};

using Executables = std::vector<std::unique_ptr<Executable>>;  // One for each network.

// Immutable, and thread-safe.
class LoadedModel : public ModelParts {
 public:
  // `exported` runs the networks. Without it, the back end that the options name does.
  explicit LoadedModel(ModelParts parts, Executables exported = {});

  ThreadPool& pool() const { return pool_; }

  // Checks the options too.
  absl::StatusOr<ImageSize> InputSize(const PredictOptions& options) const;
  RunContext ContextAt(ImageSize size) const;
  Results EmptyResults(ImageSize image) const;

  // Checks the options and the image, and predicts on the model's own back end.
  absl::StatusOr<Results> Predict(const ImageView& image, const PredictOptions& options) const;
  // The same prediction, with the networks run by `runner`. Checks nothing, and measures no time.
  absl::StatusOr<Results> Predict(Runner& runner, const ImageView& image,
                                  const PredictOptions& options) const;

  // Equals a Predict for each image. An error names the image by its number.
  absl::StatusOr<std::vector<Results>> PredictBatch(std::span<const ImageView> images,
                                                    const PredictOptions& options) const;

  // Lends `use` a session of one network.
  absl::Status Use(int network, ImageSize size, SessionCache::User use, int batch = 1) const;
  // Gives `work` a runner on the model's back end, and adds the times of its runs to `speed`.
  absl::Status WithRunner(ImageSize size, Speed& speed,
                          absl::FunctionRef<absl::Status(Runner&)> work) const;

  absl::StatusOr<Model> WithClasses(const std::vector<std::string>& names,
                                    const std::vector<std::string>& templates) const;
  // For a model that awaits classes: the one that looks for those in its file.
  absl::StatusOr<Model> WithOwnClasses() const;

 private:
  // Fails with Unimplemented unless this is a detector on a GPU that can do all of the work.
  absl::Status DetectOnGpu(std::span<const ImageView> images, ImageSize size,
                           const PredictOptions& options, std::span<Results> results) const;
  absl::StatusOr<std::vector<Results>> DetectInBatches(std::span<const ImageView> images,
                                                       ImageSize size,
                                                       const PredictOptions& options) const;
  bool decodes_on_gpu() const {
    return device.is_gpu() && (definition.anchors || definition.queries);
  }
  absl::Status NameInError(const absl::Status& status) const;

  const std::shared_ptr<const std::vector<std::string>> names_;
  mutable ThreadPool pool_;
  mutable std::deque<SessionCache> sessions_;    // One for each network.
  mutable std::atomic<ImageSize> last_rounded_;  // The size that was last warned about.
  mutable std::mutex own_classes_mutex_;
  mutable std::optional<Model> with_own_classes_;
};

inline Model MakeModel(ModelParts parts, Executables exported = {}) {
  return Model(std::make_shared<const LoadedModel>(std::move(parts), std::move(exported)));
}

// The median time of each step of a session. `fill` writes the inputs before each run.
absl::StatusOr<std::vector<LayerProfile>> ProfileSteps(Session& session, ThreadPool& pool, int runs,
                                                       absl::FunctionRef<absl::Status()> fill);

// Fails unless `name` is "cpu" or a registered back end.
absl::StatusOr<Backend> BackendNamed(std::string_view name);

// Turns what reading weights or making room for them throws into a Status.
template <class Work>
auto Guarded(Work work) -> decltype(work()) try {
  return work();
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory. Use a smaller imgsz or model.");
} catch (const Unreadable& error) {
  return absl::DataLossError(error.what());
}

}  // namespace libreyolo

#endif  // LIBREYOLO_RUNTIME_LOADED_MODEL_H_
