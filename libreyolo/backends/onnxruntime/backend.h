// Runs ONNX files with ONNX Runtime, which is loaded at first use.
#ifndef LIBREYOLO_BACKENDS_ONNXRUNTIME_BACKEND_H_
#define LIBREYOLO_BACKENDS_ONNXRUNTIME_BACKEND_H_

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "libreyolo/backends/exported.h"

namespace libreyolo::ort {

// Opens an ONNX export. If the graph holds NMS, only its output "raw" is used. Errors do not name
// the file.
absl::StatusOr<OpenedExport> Open(const std::filesystem::path& path, int threads);

// Any ONNX file, with tensors in and out. Thread-safe. Errors do not name the file.
class AnyFile {
 public:
  static absl::StatusOr<std::unique_ptr<AnyFile>> Open(const std::filesystem::path& path,
                                                       int threads);
  virtual ~AnyFile() = default;

  // Both lists are in the file's order.
  virtual absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) const = 0;
};

}  // namespace libreyolo::ort

#endif  // LIBREYOLO_BACKENDS_ONNXRUNTIME_BACKEND_H_
