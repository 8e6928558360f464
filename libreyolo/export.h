// Writes a model for another runtime. docs/export.md has the formats.
#ifndef LIBREYOLO_EXPORT_H_
#define LIBREYOLO_EXPORT_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"

namespace libreyolo {

struct ExportOptions {
  // onnx, torchscript, openvino, ncnn, mnn, executorch, tensorrt or coreml.
  std::string format = "onnx";
  // By default weights/<stem><ending>, with a number added if another model's export is there.
  std::filesystem::path out;
  int batch = 1;
  // Leaves the batch axis free. It is the default for ONNX at batch 1 without NMS.
  std::optional<bool> dynamic;
  bool half = false;
  int opset = 0;           // The ONNX opset; 0 uses the oldest that the model allows.
  bool nms = false;        // Puts NMS into an ONNX graph.
  PredictOptions predict;  // Its imgsz, and for `nms` its conf, iou and max_det.
  bool verify = false;     // Runs the export. Converted ones always are, where that needs no GPU.
  // An ONNX graph takes RGB from 0 to 255, and orders and normalizes the channels itself.
  bool preprocess = false;
  // An ONNX detector takes and gives what Frigate's model type yolo-generic does.
  bool frigate = false;
};

// The file or folder that Export wrote.
struct Exported {
  std::filesystem::path path;
  std::string format, precision;
  std::vector<int64_t> input_shape;
  // The largest differences on the sample photo, over the ten most confident objects if it has any.
  struct Difference {
    double pixels = 0, confidence = 0;
    // The change in masks, keypoints, maps and so on, where 0 is none and 1 is about total.
    double content = 0;
  };
  std::optional<Difference> difference;
  // For a model that runs several networks, the files of those after the first. Keep them beside
  // it.
  std::vector<std::filesystem::path> further_paths;
};

// Writes the model in another runtime's format, and leaves nothing behind if it fails. Fails with
// NotFound (the format), InvalidArgument (an option, which the message begins with),
// FailedPrecondition (a missing converter) or Internal (the export gives other results than the
// model). A model that takes classes is exported with those that it has. Thread-safe.
absl::StatusOr<Exported> Export(const Model& model, const ExportOptions& options = {});

}  // namespace libreyolo

#endif  // LIBREYOLO_EXPORT_H_
