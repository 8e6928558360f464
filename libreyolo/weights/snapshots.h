// Models that are a folder of files, which are kept as their authors wrote them.
#ifndef LIBREYOLO_WEIGHTS_SNAPSHOTS_H_
#define LIBREYOLO_WEIGHTS_SNAPSHOTS_H_

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/weights/hub.h"
#include "libreyolo/weights/lookup.h"

namespace libreyolo {

// Nothing unless `name` is that of such a model, as in "owlv2" or "LibreGroundingDINOt".
std::optional<absl::StatusOr<WeightsLocation>> LocateSnapshot(std::string_view name,
                                                              const std::filesystem::path& folder);

struct SnapshotModel {
  std::string_view family, size, task;
  int imgsz;
  std::string_view prefix;       // Its folder's name is this and the size.
  std::string_view other_names;  // A regular expression.
  std::string_view notice;
};
std::span<const SnapshotModel> SnapshotModels();

// The settings and the tokenizer among a repository's files.
std::vector<std::string> Companions(const std::vector<std::string>& files);

// Downloads beside the folder, which gets its name once it is whole.
absl::Status FetchSnapshot(const WeightsLocation& location);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_SNAPSHOTS_H_
