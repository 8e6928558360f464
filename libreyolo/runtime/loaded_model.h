// What a loaded Model holds. Private to //libreyolo.
#ifndef LIBREYOLO_RUNTIME_LOADED_MODEL_H_
#define LIBREYOLO_RUNTIME_LOADED_MODEL_H_

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <mutex>
#include "libreyolo/backends/backend.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/model.h"
#include "libreyolo/models/family.h"
#include "libreyolo/quantize/states.h"

namespace libreyolo {

// All that makes up a model apart from what runs it.
struct ModelParts {
  Checkpoint checkpoint;  // Without tensors if the model came from an exported file.
  models::Definition definition;
  StateDict parameters;
  ModelInfo info;
  LoadOptions options;
  Device device;
  std::optional<bool> fused_attention;  // Overrides the family's choice.

  // Of a quantized checkpoint; the recipe is null otherwise. `parameters` lacks these weights.
  quantize::Manifest manifest;
  std::vector<quantize::Module> modules;
  graph::QuantizedModules quantized;

  // Shared by the models that WithClasses makes, and read when it is first needed.
  struct Vocabulary {
    std::mutex reading;
    std::unique_ptr<text::Tokenizer> tokenizer;
  };
  std::shared_ptr<Vocabulary> vocabulary = std::make_shared<Vocabulary>();
  std::filesystem::path source;  // Absolute, since the working directory may change until then.
  bool has_classes = false;      // From WithClasses.

  bool awaits_classes() const { return info.takes_classes && !has_classes; }
  bool exported() const { return parameters.empty(); }
  graph::Graph Build(ImageSize size, int network = 0) const;
};

struct Model::State : ModelParts {
  // Without `runner`, uses the back end that the options name.
  State(ModelParts parts, std::unique_ptr<Executable> runner);

  // Checks the options too.
  absl::StatusOr<ImageSize> InputSize(const PredictOptions& options) const;

  // `step_ms` is as for Session::Run.
  absl::Status Run(Session& session, const ImageView& image, const PredictOptions& options,
                   Results& results, std::span<double> step_ms = {}) const;

  absl::Status Use(int network, ImageSize size, Executable::User use) const;
  // For the work that a definition does in several steps. Adds their times to `speed`.
  absl::Status RunSteps(ImageSize size, Speed& speed,
                        absl::FunctionRef<absl::Status(Runner&)> work) const;
  Results NoResults(ImageSize image) const;
  absl::Status RunOnGpu(Session& session, const ImageView& image, const PredictOptions& options,
                        Results& results) const;

  const std::shared_ptr<const std::vector<std::string>> names;
  mutable ThreadPool pool;
  std::vector<std::unique_ptr<Executable>> executables;  // One for each network.
  mutable std::atomic<ImageSize> last_rounded;           // Warned about already.
  mutable std::mutex seeking;
  mutable std::optional<Model> with_own_classes;
};

// For the jobs that are done with a model.
struct ModelInternals {
  static const ModelParts& PartsOf(const Model& model) { return *model.state_; }
  static ThreadPool& PoolOf(const Model& model) { return model.state_->pool; }
  static absl::Status Use(const Model& model, int network, ImageSize size, Executable::User use) {
    return model.state_->Use(network, size, use);
  }
  // For a model that awaits classes: the one that looks for those in its file.
  static absl::StatusOr<Model> WithOwnClasses(const Model& model);
  static Model Make(ModelParts parts, std::unique_ptr<Executable> runner = nullptr) {
    return Model(std::make_shared<const Model::State>(std::move(parts), std::move(runner)));
  }

  // Checks the options and the family, but no tensor. `path` may be empty.
  static absl::StatusOr<ModelParts> Describe(Checkpoint checkpoint,
                                             const std::filesystem::path& path,
                                             const LoadOptions& options);
  // Checks that the network gives what its family's would, by running it once.
  static absl::StatusOr<Model> FromExport(Checkpoint described, std::unique_ptr<Executable> runner,
                                          const std::filesystem::path& path,
                                          const LoadOptions& options);
  // Also checks the weights against their family's declarations.
  static absl::StatusOr<Model> FromCheckpoint(Checkpoint checkpoint,
                                              const std::filesystem::path& path,
                                              const LoadOptions& options);
};

// Each output of one of the model's networks, in the order of its axes, for the input that `fill`
// writes with the channels last.
absl::StatusOr<std::vector<std::vector<float>>> RawOutputsOf(const Model& model, int network,
                                                             ImageSize size, Runner::Fill fill);
absl::StatusOr<std::vector<std::vector<float>>> RawOutputsOf(const Model& model,
                                                             const ImageView& image,
                                                             ImageSize size);

// Turns what reading weights or making room for them throws into a Status.
template <class Work>
auto Guarded(Work work) -> decltype(work()) try {
  return work();
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory. Use a smaller imgsz or model.");
} catch (const Unreadable& error) {
  return absl::DataLossError(error.what());
}

// The tokenizer's file beside the weights, or else its place on the Hub. Reads neither.
absl::StatusOr<std::string> FindVocabulary(const ModelParts& parts);

// Whether the path's ending is that of an exported model.
bool IsExportedPath(const std::filesystem::path& path);
absl::StatusOr<Model> LoadExported(const std::filesystem::path& path, const LoadOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_RUNTIME_LOADED_MODEL_H_
