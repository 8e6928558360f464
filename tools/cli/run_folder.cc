#include "tools/cli/run_folder.h"

#include <string>

#include "libreyolo/pipeline/run_folder.h"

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
  const std::filesystem::path first =
      std::filesystem::path(arguments.Text("project")) / (name.empty() ? default_name : name);
  return CreateRunFolder(first, arguments.Flag("exist_ok"));
}

}  // namespace libreyolo::cli
