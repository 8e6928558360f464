// Takes the place of open.cc in a lean program, which opens only LibreYOLO's own checkpoints.
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/loader/from_checkpoint.h"

namespace libreyolo {

absl::Status AttachTokenizer(ModelParts&) {
  return absl::UnimplementedError(
      "this model reads text, which a lean program cannot. Depend on //libreyolo:model.");
}

absl::StatusOr<Model> Model::Load(const std::filesystem::path& path_or_name,
                                  const LoadOptions& options) {
  LY_ASSIGN_OR_RETURN(Checkpoint checkpoint, ReadCheckpoint(path_or_name));
  return About(path_or_name.string(), Guarded([&] {
                 return ModelFromCheckpoint(std::move(checkpoint), path_or_name, options);
               }));
}

absl::StatusOr<Model> Model::LoadFromMemory(std::span<const std::byte> bytes,
                                            const LoadOptions& options) {
  LY_ASSIGN_OR_RETURN(const TorchFile file, ParseTorchFile(bytes, {}));
  LY_ASSIGN_OR_RETURN(Checkpoint checkpoint, Unwrap(file.value));
  return ModelFromCheckpoint(std::move(checkpoint), {}, options);
}

absl::Status Model::Save(const std::filesystem::path& path) const {
  return Guarded([&] { return WriteCheckpoint(path, loaded_->checkpoint); });
}

}  // namespace libreyolo
