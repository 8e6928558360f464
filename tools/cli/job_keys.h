// The keys of `predict` and `track` that say what is read and what is saved.
#ifndef TOOLS_CLI_JOB_KEYS_H_
#define TOOLS_CLI_JOB_KEYS_H_

#include <string>
#include <vector>

#include "tools/cli/command.h"
#include "tools/cli/job.h"

namespace libreyolo::cli {

// All but `source` and RunFolderKeys.
Options JobKeys();

// The paths and URLs that `source` lists.
std::vector<std::string> SourceItems(const Arguments& arguments);
// The same as typed, but without passwords.
std::string SourceAsShown(const Arguments& arguments);
absl::StatusOr<Sources> ReadSources(const std::vector<std::string>& items,
                                    const Arguments& arguments, Order order);

// Requires the job's sources.
absl::Status ReadJobKeys(const Arguments& arguments, Job& job);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_JOB_KEYS_H_
