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
  // fp16, bf16, int8, fp8, w4a16, w4a8, int2, nvfp4 or mxfp4.
  std::string recipe = "int8";
  // A dataset or a folder of images. Without it, inputs that need a range stay float.
  std::filesystem::path calib;
  int samples = 128;
  std::string algorithm = "auto";  // Or minmax, which is the same, percentile, mse or entropy.
  // A module whose name contains one of these stays float. By default Python's list for the family,
  // or where it has none, the modules that are measured to do the most harm.
  std::optional<std::vector<std::string>> keep_high_precision;
  std::vector<std::string> fp8_tensorwise_weights;  // Linear modules with one weight scale.
  std::filesystem::path data;      // A labelled dataset, to measure the accuracy on.
  std::optional<double> max_drop;  // Keeps more modules float until mAP50-95 falls by no more.
};

struct Quantized {
  Model model;  // Prepared: saving it keeps the float weights.
  bool calibrated = false;
  int convolutions = 0, linear_layers = 0;
  std::vector<std::string> keep_high_precision;
  int64_t bytes_before = 0,
          bytes_finalized = 0;                  // Of the tensors; the latter with the rest in fp16.
  std::optional<double> map_before, map_after;  // Given `data`.
};

// `model` is left as it is. Errors are those of Validate, or InvalidArgument.
absl::StatusOr<Quantized> Quantize(const Model& model, const QuantizeOptions& options = {});

// The form to deploy, whose weights are saved packed. `remainder`, fp16 or fp32, is for the other
// tensors; with fp32 the results are exactly the prepared model's.
absl::StatusOr<Model> Finalize(const Model& model, std::string_view remainder = "fp16");

// A float model, with the prepared weights or the unpacked ones.
absl::StatusOr<Model> Dequantize(const Model& model);

}  // namespace libreyolo

#endif  // LIBREYOLO_QUANTIZE_H_
