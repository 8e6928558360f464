// The folder that a run writes into: <project>/<name>, then <name>2 and so on.
#ifndef TOOLS_CLI_RUN_FOLDER_H_
#define TOOLS_CLI_RUN_FOLDER_H_

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/options/arguments.h"

namespace libreyolo::cli {

// project, name and exist_ok.
Options RunFolderKeys(std::string_view default_project, std::string_view default_name);

// Creates the folder. Runs that start at the same moment get one each.
absl::StatusOr<std::filesystem::path> NewRunFolder(const Arguments& arguments,
                                                   std::string_view default_name = {});

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_RUN_FOLDER_H_
