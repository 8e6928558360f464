// A LibreYOLO checkpoint of schema v1.0. It needs no model code, so any family can be read, edited
// and written.
//
//   absl::StatusOr<Checkpoint> checkpoint = ReadCheckpoint("best.pt");
//   checkpoint->names[0] = "cat";
//   absl::Status saved = WriteCheckpoint("renamed.pt", *checkpoint);
#ifndef LIBREYOLO_CHECKPOINT_CHECKPOINT_H_
#define LIBREYOLO_CHECKPOINT_CHECKPOINT_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/base/version.h"
#include "libreyolo/checkpoint/py_value.h"
#include "libreyolo/checkpoint/writer.h"

namespace libreyolo {

struct Checkpoint {
  StateDict tensors;  // The key "model", in the types that the file has.
  std::string family;
  std::string size;
  std::string task = "detect";
  std::vector<std::string> names;  // By class id. Their count is "nc".
  ImageSize imgsz;
  // Every other key, as in `extras.GetString("letterbox_pad", "topleft")`.
  PyDict extras;
  std::string libreyolo_version = std::string(kVersion);  // The version that made the weights.
};

// Reads a file as untrusted data: nothing that it names is run. Thread-safe. Fails as ReadTorchFile
// does, or with InvalidArgument if the file breaks the schema. Errors name the file.
absl::StatusOr<Checkpoint> ReadCheckpoint(const std::filesystem::path& path);

// Writes a file that Python opens with weights_only=True, with every extra. Refuses to break the
// schema.
absl::Status WriteCheckpoint(const std::filesystem::path& path, const Checkpoint& checkpoint,
                             const WriteOptions& options = {});

// Between the typed form and a file's dictionary. Both check the schema, and give the task its
// canonical name. Wrap leaves out extras that are None.
absl::StatusOr<Checkpoint> Unwrap(const PyValue& value);
absl::StatusOr<PyValue> Wrap(const Checkpoint& checkpoint);

struct UncheckedParts {
  StateDict tensors;
  PyDict metadata;
};

// Unwraps without the schema: a dictionary that lacks "model" is itself the state dict.
UncheckedParts UnwrapUnchecked(const PyDict& dictionary);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_CHECKPOINT_H_
