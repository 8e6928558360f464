// Runs ONNX files with ONNX Runtime, which is loaded at first use.
#ifndef LIBREYOLO_BACKENDS_ONNXRUNTIME_BACKEND_H_
#define LIBREYOLO_BACKENDS_ONNXRUNTIME_BACKEND_H_

#include <filesystem>

#include "libreyolo/backends/exported.h"

namespace libreyolo::ort {

// Opens an ONNX export. If the graph holds NMS, only its output "raw" is used. Errors do not name
// the file.
absl::StatusOr<OpenedExport> Open(const std::filesystem::path& path, int threads);

}  // namespace libreyolo::ort

#endif  // LIBREYOLO_BACKENDS_ONNXRUNTIME_BACKEND_H_
