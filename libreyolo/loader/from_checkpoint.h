// Making a Model of a checkpoint. It downloads nothing and loads no library.
#ifndef LIBREYOLO_LOADER_FROM_CHECKPOINT_H_
#define LIBREYOLO_LOADER_FROM_CHECKPOINT_H_

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo {

inline constexpr std::string_view kOnnxRuntime = "onnxruntime";  // A value of LoadOptions::backend.

// Checks the options and the family, but no tensor. `path` may be empty.
absl::StatusOr<ModelParts> DescribeModel(Checkpoint checkpoint, const std::filesystem::path& path,
                                         const LoadOptions& options);

// Also checks the weights against their family's declarations.
absl::StatusOr<Model> ModelFromCheckpoint(Checkpoint checkpoint, const std::filesystem::path& path,
                                          const LoadOptions& options);

// Gives a model that reads text its tokenizer. vocabulary.cc defines this, and so does lean.cc.
absl::Status AttachTokenizer(ModelParts& parts);

}  // namespace libreyolo

#endif  // LIBREYOLO_LOADER_FROM_CHECKPOINT_H_
