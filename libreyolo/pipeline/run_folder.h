#ifndef LIBREYOLO_PIPELINE_RUN_FOLDER_H_
#define LIBREYOLO_PIPELINE_RUN_FOLDER_H_

#include <filesystem>

#include "absl/status/statusor.h"

namespace libreyolo {

// Creates the folder `first` or, if that exists and not `exist_ok`, the same name with 2, 3 and so
// on. Runs that start at the same moment get one each.
absl::StatusOr<std::filesystem::path> CreateRunFolder(std::filesystem::path first, bool exist_ok);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_RUN_FOLDER_H_
