// Writes files that torch.load opens with weights_only=True.
#ifndef LIBREYOLO_CHECKPOINT_WRITER_H_
#define LIBREYOLO_CHECKPOINT_WRITER_H_

#include <filesystem>
#include <optional>

#include "absl/status/status.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

struct WriteOptions {
  std::optional<std::filesystem::perms> permissions;  // The umask decides by default.
};

// Creates missing folders. `path` never holds half a file, even if the process is killed.
absl::Status WriteTorchFile(const std::filesystem::path& path, const PyValue& value,
                            const WriteOptions& options = {});

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_WRITER_H_
