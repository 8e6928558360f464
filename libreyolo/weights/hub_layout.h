// Models as the transformers library saves them: safetensors beside a config.json.
#ifndef LIBREYOLO_WEIGHTS_HUB_LAYOUT_H_
#define LIBREYOLO_WEIGHTS_HUB_LAYOUT_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/reader.h"

namespace libreyolo {

// As ReadTorchFile, but also takes such a folder, in one file or in shards, and adds the settings
// and labels of a config.json under kHubConfigKey.
absl::StatusOr<TorchFile> ReadWeights(const std::filesystem::path& path,
                                      const ReadOptions& options);

absl::Status IncompleteSnapshot(const std::filesystem::path& folder, std::string_view missing);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_HUB_LAYOUT_H_
