#include "libreyolo/pipeline/run_folder.h"

#include <sys/stat.h>

#include <cerrno>
#include <string>

#include "libreyolo/base/files.h"

namespace libreyolo {

absl::StatusOr<std::filesystem::path> CreateRunFolder(std::filesystem::path first, bool exist_ok) {
  if (!first.has_filename()) first = first.parent_path();
  std::error_code reported_by_mkdir;
  std::filesystem::create_directories(first.parent_path(), reported_by_mkdir);
  for (int number = 1;; ++number) {
    const std::filesystem::path folder =
        first.string() + (number > 1 ? std::to_string(number) : "");
    if (mkdir(folder.c_str(), 0777) == 0) return folder;
    if (errno != EEXIST) return FileError(folder, "create it");
    if (exist_ok) return folder;
  }
}

}  // namespace libreyolo
