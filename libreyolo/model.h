// Opens a LibreYOLO checkpoint and predicts with it.
//
//   absl::StatusOr<libreyolo::Model> model = libreyolo::Model::Load("LibreYOLOXn.pt");
//   if (!model.ok()) return Fail(model.status());
//   absl::StatusOr<libreyolo::Results> results = model->Predict("photo.jpg", {.conf = 0.4});
#ifndef LIBREYOLO_MODEL_H_
#define LIBREYOLO_MODEL_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/predict_options.h"
#include "libreyolo/base/results.h"
#include "libreyolo/image/image.h"

namespace libreyolo {

class LoadedModel;
class Tensor;

inline constexpr int kMaxThreads = 1024;

// What an ONNX file from another trainer takes and gives. A field that is empty comes from the
// file's metadata, or else from the layout. docs/onnx.md describes the values.
struct ForeignOptions {
  std::string layout;     // rows, columns, yolox, boxes, detr, detr_softmax or classifier.
  std::string fit;        // letterbox, top_left, stretch or crop.
  std::string channels;   // rgb or bgr.
  std::string normalize;  // none, unit, imagenet or around_zero.
  std::optional<int> pad;
  std::vector<std::string> names;
};

// How a model is opened and where it runs.
struct LoadOptions {
  // The threads that share one prediction, the caller included. 0 means every core that the
  // process's affinity and CPU quota allow.
  int threads = 0;
  // "cpu" is our own engine. "torch" runs the same graph with LibTorch, after EnableTorch().
  // "onnxruntime" is for ONNX files.
  std::string backend = "cpu";
  // Multiplies in bfloat16 and sums in fp32 where that is faster. Warns if the CPU cannot.
  // On a GPU, multiplies in fp16.
  bool half = false;
  // "auto", "cpu", "cuda" or "cuda:N". A GPU needs EnableTorch() and a build with --config=cuda.
  std::string device = "auto";
  bool bf16 = false;  // On a GPU, makes `half` mean bfloat16.
  std::string task;   // Overrides the file's task, if its weights serve several.
  ForeignOptions foreign;
};

// What a loaded model is. It is a plain value that the caller may copy.
struct ModelInfo {
  std::filesystem::path path;  // The file that was read; empty if loaded from memory.
  std::string family;
  std::string size;
  std::string task;
  ImageSize input_size;
  std::vector<std::string> names;  // By class id.
  int64_t parameters = 0, trainable_parameters = 0;
  int64_t layers = 0;  // Modules without children, counted as in Python.
  int threads = 0;
  std::string backend;
  std::string recipe;  // Empty unless it is quantized.
  std::string device = "cpu";
  bool takes_classes = false;  // See Model::WithClasses.
  bool takes_prompts = false;  // See PredictOptions::prompts.
  // The confidence threshold that suits this model without prompts. It is the command's default.
  double conf = 0.25;
};

// One step of the forward pass. A step may do the work of several of Python's modules.
struct LayerProfile {
  std::string name;
  std::string kernel;
  std::vector<int64_t> output_shape;
  double flops = 0;  // Two per multiply-add of the direct algorithm.
  double ms = 0;
  std::string output_type;  // How its result is stored: fp32, bf16 or int8.
  int64_t tasks = 0;        // The nearly equal parts of its work, which the threads share.
};

class EncodedImage;

// Immutable once loaded. Copies share the weights, and any number of threads may predict at once.
// The first prediction at each input size also plans the network, so it takes longer.
class Model {
 public:
  // Reads a checkpoint as untrusted data: nothing that it names is run. A path with a folder part
  // is literal. A bare name, such as "LibreYOLO9t.pt" or "yolo9-t", is sought in weights/ and the
  // working directory, and else downloaded to weights/, as is "hf://owner/repo/file". An upstream
  // checkpoint is converted, and a snapshot's folder is read as it is. Exported ".onnx" and
  // ".torchscript" files load too; the latter hold code, so trust their source. NotFound means no
  // such file or name, and Unavailable a failed download.
  static absl::StatusOr<Model> Load(const std::filesystem::path& path_or_name,
                                    const LoadOptions& options = {});
  // Loads a checkpoint from a file's content, and fails as Load does. It keeps no reference to
  // `bytes`, and writes nothing.
  static absl::StatusOr<Model> LoadFromMemory(std::span<const std::byte> bytes,
                                              const LoadOptions& options = {});

  // Writes the checkpoint, trainer state included, in a form that Python opens with
  // weights_only=True. If writing fails, a file that was at `path` stays as it was. What
  // Quantize made of an ONNX file is written as an ONNX file.
  absl::Status Save(const std::filesystem::path& path) const;

  // The reference is valid as long as this model or a copy of it lives.
  const ModelInfo& info() const;

  // Preprocesses the image, runs the network and decodes its output. The pixels are read only
  // during the call, and the caller owns the results. Bad options or a bad view fail with
  // InvalidArgument, and an image past the limits in image.h with ResourceExhausted.
  absl::StatusOr<Results> Predict(const ImageView& image, const PredictOptions& options = {}) const;
  // Reads a JPEG, PNG, WebP, BMP or TIFF file and predicts on it. Also fails as ReadImage does.
  absl::StatusOr<Results> Predict(const std::filesystem::path& image,
                                  const PredictOptions& options = {}) const;
  // Gives the results of one Predict call per image, in order, but is faster because each thread
  // takes an image. If any image fails, the call fails.
  absl::StatusOr<std::vector<Results>> PredictBatch(std::span<const ImageView> images,
                                                    const PredictOptions& options = {}) const;

  // Returns an open-vocabulary model that looks for these classes, in any script; this model is
  // unchanged. The names are encoded here, once. Each of the `templates`, such as "a photo of a
  // {}", makes a sentence of a name, and their encodings are averaged. A model that was never given
  // classes uses the names in its file, or else COCO's or ImageNet's. Fails unless
  // info().takes_classes is true.
  absl::StatusOr<Model> WithClasses(const std::vector<std::string>& names,
                                    const std::vector<std::string>& templates = {}) const;
  // Returns a unit vector for each text. Its dot product with an image's embedding says how well
  // the text describes the image. Fails if the model has no text embedding.
  absl::StatusOr<std::vector<std::vector<float>>> EmbedText(
      const std::vector<std::string>& texts) const;
  // Runs the image encoder once, so that many prompts can share its output. Fails unless
  // info().takes_prompts is true.
  absl::StatusOr<EncodedImage> Encode(const ImageView& image) const;

  // The input size that Predict uses with these options, or the error that it would give for them.
  absl::StatusOr<ImageSize> InputSize(const PredictOptions& options) const;

  // The median time of each step of the forward pass over `runs` predictions, on the cpu back end.
  absl::StatusOr<std::vector<LayerProfile>> Profile(const ImageView& image, int runs,
                                                    const PredictOptions& options = {}) const;

  // For the library's own jobs. LoadedModel is not part of the public API.
  explicit Model(std::shared_ptr<const LoadedModel> loaded) : loaded_(std::move(loaded)) {}
  const LoadedModel& loaded() const { return *loaded_; }

 private:
  std::shared_ptr<const LoadedModel> loaded_;
};

// The image encoder's output for one image. It is immutable, and keeps its model alive. Any number
// of threads may prompt it.
class EncodedImage {
 public:
  // Decodes `options.prompts` on this image. Fails as Model::Predict does.
  absl::StatusOr<Results> Predict(const PredictOptions& options) const;

 private:
  friend class Model;
  EncodedImage(Model model, ImageSize size, std::shared_ptr<const Tensor> encoding)
      : model_(std::move(model)), size_(size), encoding_(std::move(encoding)) {}

  Model model_;
  ImageSize size_;
  std::shared_ptr<const Tensor> encoding_;
};

// Chooses between fused attention and two products with a softmax, for this copy of the model.
// Returns the number of attention layers. Not thread-safe.
int SetFusedAttention(Model& model, bool enabled = true);

}  // namespace libreyolo

#endif  // LIBREYOLO_MODEL_H_
