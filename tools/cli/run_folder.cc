#include "tools/cli/run_folder.h"

#include <sys/stat.h>

#include <cerrno>
#include <string>

#include "libreyolo/base/files.h"

namespace libreyolo::cli {

Options RunFolderKeys(std::string_view default_project, std::string_view default_name) {
  return {{"project", Type::kText, std::string(default_project), "The folder of the runs."},
          {"name", Type::kText, std::string(default_name),
           "This run's folder; numbered if the name is taken."},
          {"exist_ok", Type::kFlag, "", "Write into the run's folder even if it exists."}};
}

absl::StatusOr<std::filesystem::path> NewRunFolder(const Arguments& arguments,
                                                   std::string_view default_name) {
  const std::string& name = arguments.Text("name");
  std::filesystem::path first =
      std::filesystem::path(arguments.Text("project")) / (name.empty() ? default_name : name);
  if (!first.has_filename()) first = first.parent_path();
  std::error_code reported_by_mkdir;
  std::filesystem::create_directories(first.parent_path(), reported_by_mkdir);
  for (int number = 1;; ++number) {
    const std::filesystem::path folder =
        first.string() + (number > 1 ? std::to_string(number) : "");
    if (mkdir(folder.c_str(), 0777) == 0) return folder;
    if (errno != EEXIST) return FileError(folder, "create it");
    if (arguments.Flag("exist_ok")) return folder;
  }
}

}  // namespace libreyolo::cli
