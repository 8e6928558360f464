// Quantizes a model. docs/quantization.md has the recipes and the files.
#ifndef LIBREYOLO_QUANTIZE_H_
#define LIBREYOLO_QUANTIZE_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"

namespace libreyolo {

struct QuantizeOptions {
  // fp16, bf16, int8, w8a8, fp8, w4a16, w4a8, int2, nvfp4 or mxfp4.
  std::string recipe = "int8";
  // A dataset or a folder of images. Without it, inputs that need a range stay float.
  std::filesystem::path calib;
  int samples = 128;
  // Or minmax, percentile, mse or entropy. It stands for mse with w8a8, and else for minmax.
  std::string algorithm = "auto";
  // A module whose name contains one of these stays float. By default Python's list for the family,
  // or where it has none, the modules that are measured to do the most harm.
  std::optional<std::vector<std::string>> keep_high_precision;
  std::vector<std::string> fp8_tensorwise_weights;  // Linear modules with one weight scale.
  std::filesystem::path data;  // A labelled dataset, to measure the accuracy on.
  // Keeps more modules float until the task's metric on `data` falls by no more than this.
  std::optional<double> max_drop;
};

struct Quantized {
  Model model;  // Prepared: saving it keeps the float weights.
  bool calibrated = false;
  int convolutions = 0, linear_layers = 0;
  std::vector<std::string> keep_high_precision;
  int64_t bytes_before = 0;                     // The size of the float tensors.
  int64_t bytes_finalized = 0;                  // Their size once packed, with the rest in fp16.
  std::optional<double> map_before, map_after;  // The boxes' mAP50-95, given `data`.

  // The task's own metric on the val split of `data`. `max_drop` is tuned on those same images, so
  // with it the loss on other images may be larger.
  struct Accuracy {
    std::string metric;  // Such as "accuracy_top1". For a task without labels, as `Similarity`.
    double before = 0, after = 0;
  };
  std::optional<Accuracy> accuracy;

  // How alike the two models' results are on the first calibration images, or on the sample photo.
  // It is missing if the float model finds nothing there.
  struct Similarity {
    std::string measure;  // Such as "cosine similarity".
    double value = 0;     // From 0 to 1.
    double accepted = 0;  // The least that the search for sensitive modules accepts.
  };
  std::optional<Similarity> similarity;
};

// Returns a quantized copy of `model`. Thread-safe. Fails as Validate does, or with
// InvalidArgument for a bad option or if the search finds that not even one module can be quantized
// accurately enough.
absl::StatusOr<Quantized> Quantize(const Model& model, const QuantizeOptions& options = {});

// Returns a copy for deployment, whose quantized weights are saved packed. `remainder` is the type
// of the other tensors, fp16 or fp32; with fp32 the results are exactly the prepared model's.
// Thread-safe. Fails if the model is not quantized.
absl::StatusOr<Model> Finalize(const Model& model, std::string_view remainder = "fp16");

// Returns a float copy, with the prepared model's weights or the unpacked ones. Thread-safe. Fails
// if the model is not quantized.
absl::StatusOr<Model> Dequantize(const Model& model);

}  // namespace libreyolo

#endif  // LIBREYOLO_QUANTIZE_H_
