// Makes a schema v1.0 checkpoint of whatever a user has: one already, a legacy file that lacks some
// of its keys, or the checkpoint of a family's upstream project.
#ifndef LIBREYOLO_WEIGHTS_IMPORT_H_
#define LIBREYOLO_WEIGHTS_IMPORT_H_

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/weights/recognizer.h"

namespace libreyolo {

struct Imported {
  enum class Origin { kCurrent, kLegacy, kForeign, kHub };

  Checkpoint checkpoint;
  Origin origin = Origin::kCurrent;
  std::string weights_key;                 // Where the tensors were, such as "ema.module".
  std::vector<std::string> schema_errors;  // How the file breaks the schema.
  std::vector<std::string> skipped_keys;   // Those that held stand-ins.
};

// `file_name` may say what the file does not. Errors do not name the file.
absl::StatusOr<Imported> Import(const TorchFile& file, std::string_view file_name,
                                std::span<const Recognizer> recognizers);

// Writes "<stem>-<canonical name>.pt" beside `source`, with its permissions, or into a new private
// folder if that fails. Returns the path.
absl::StatusOr<std::filesystem::path> WriteConverted(const Checkpoint& checkpoint,
                                                     const std::filesystem::path& source);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_IMPORT_H_
