// Saving a checkpoint that was made from the one given as `model`.
#ifndef TOOLS_CLI_DERIVED_H_
#define TOOLS_CLI_DERIVED_H_

#include <filesystem>
#include <string_view>

#include "libreyolo/model.h"
#include "libreyolo/options/arguments.h"

namespace libreyolo::cli {

// The key `out`, else "<stem>-<suffix>.pt" beside the source. Refuses the source itself.
absl::StatusOr<std::filesystem::path> DerivedPath(const Arguments& arguments, const Model& source,
                                                  std::string_view suffix);

// The size of a file, or of all the files in a folder.
double Megabytes(const std::filesystem::path& path);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_DERIVED_H_
