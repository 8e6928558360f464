// Reads the files of torch.save (zip or legacy) and safetensors as untrusted data: nothing that a
// file names is run. The format is found from the content.
#ifndef LIBREYOLO_CHECKPOINT_READER_H_
#define LIBREYOLO_CHECKPOINT_READER_H_

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

struct ReadOptions {
  // If false, tensors have a type and a shape but no elements, and large files cost little.
  bool read_elements = true;
  // Reads an argparse.Namespace as a dictionary and gives other foreign classes inert stand-ins.
  // Otherwise they are refused.
  bool allow_stand_ins = false;
  // Sees the content before any element is read. If it agrees, large tensors stay in the file, as
  // Tensor::Deferred.
  bool (*defer)(const PyValue& content) = nullptr;
};

struct TorchFile {
  PyValue value;                           // A safetensors file is a dictionary of tensors.
  std::vector<std::string> foreign_names;  // What `allow_stand_ins` let through.
};

// Unless deferred, the result owns its memory. Thread-safe. Fails with NotFound, DataLoss
// (truncated or damaged), InvalidArgument (another kind of file, or refused content), Unimplemented
// (special tensors) or ResourceExhausted (past a limit). Errors name the file.
absl::StatusOr<TorchFile> ReadTorchFile(const std::filesystem::path& path,
                                        const ReadOptions& options = {});
absl::StatusOr<TorchFile> ParseTorchFile(std::span<const std::byte> bytes,
                                         const ReadOptions& options = {});

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_READER_H_
