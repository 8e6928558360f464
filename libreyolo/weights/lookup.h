// From what a user calls a model to a file on this machine.
#ifndef LIBREYOLO_WEIGHTS_LOOKUP_H_
#define LIBREYOLO_WEIGHTS_LOOKUP_H_

#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/weights/download.h"

namespace libreyolo {

struct WeightsLocation {
  std::filesystem::path path;  // A file, or a snapshot's folder.
  // Where each file that may be missing belongs, and where it comes from.
  std::vector<std::pair<std::filesystem::path, RemoteFile>> downloads;
  std::string_view family;         // If it is known before the download.
  std::filesystem::path snapshot;  // The folder of the downloads, if it must appear whole.
  std::pair<std::string, std::string> marker;  // The file there that tells Python LibreYOLO so.
};

// Takes a path, a bare file name, an alias or hf://owner/repo[@revision][/file]. A path with a
// folder part is literal. A bare name is sought in `folder` and then in the working directory, and
// otherwise belongs in `folder`. Uses the network only to list a repository. Fails with NotFound.
absl::StatusOr<WeightsLocation> LocateWeights(std::string_view reference,
                                              const std::filesystem::path& folder = "weights");

// Downloads what is missing, and what has changed on a branch of the Hub. Fails with Unavailable.
absl::Status FetchWeights(const WeightsLocation& location);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_LOOKUP_H_
