// Networks that come from an exported file, and TorchScript for programs that link LibTorch.
#ifndef LIBREYOLO_BACKENDS_EXPORTED_H_
#define LIBREYOLO_BACKENDS_EXPORTED_H_

#include <filesystem>
#include <memory>
#include <string>

#include "libreyolo/backends/backend.h"

namespace libreyolo {

struct OpenedExport {
  std::string metadata;  // A JSON object.
  std::unique_ptr<Executable> executable;
};

struct TorchScript {
  absl::StatusOr<OpenedExport> (*open)(const std::filesystem::path& path, int threads);
  // `graph` has no composite operators.
  absl::Status (*write)(const graph::Graph& graph, const StateDict& parameters, int batch,
                        const std::string& metadata, const std::filesystem::path& path);
};

// `functions` must outlive the program. Thread-safe.
void RegisterTorchScript(const TorchScript* functions);
absl::StatusOr<const TorchScript*> FindTorchScript();

}  // namespace libreyolo

#endif  // LIBREYOLO_BACKENDS_EXPORTED_H_
