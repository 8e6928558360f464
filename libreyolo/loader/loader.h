// Making a Model of a checkpoint or of an exported file. Model::Load finds the file first.
#ifndef LIBREYOLO_LOADER_LOADER_H_
#define LIBREYOLO_LOADER_LOADER_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "libreyolo/loader/from_checkpoint.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {

// Runs `network` once, to check that it gives what its family's would. Opens the model's further
// networks from their files beside `path`.
absl::StatusOr<Model> ModelFromExport(Checkpoint described, std::unique_ptr<Executable> network,
                                      const std::filesystem::path& path,
                                      const LoadOptions& options);

// Whether the path's ending is that of an exported model, as LoadExported requires.
bool IsExportedPath(const std::filesystem::path& path);
absl::StatusOr<Model> LoadExported(const std::filesystem::path& path, const LoadOptions& options);

// Whether the path is that of an ONNX file without LibreYOLO's metadata.
bool IsForeignOnnx(const std::filesystem::path& path);

}  // namespace libreyolo

#endif  // LIBREYOLO_LOADER_LOADER_H_
