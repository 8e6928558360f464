// Starts the vendors' Python converters and runtimes, with an argument list and no shell.
#ifndef EXPORT_CONVERTERS_H_
#define EXPORT_CONVERTERS_H_

#include <filesystem>
#include <memory>

#include "export/metadata.h"
#include "libreyolo/backends/backend.h"

namespace libreyolo::exporting {

// `job` is as converters.py reads it, with paths relative to `folder`. Returns more keys for the
// metadata. Fails with FailedPrecondition if Python or a package is missing.
absl::StatusOr<Json> Convert(const Format& format, const Json& job,
                             const std::filesystem::path& folder);

// Runs the converted model in its vendor's runtime, a process for each image.
std::unique_ptr<Executable> ConvertedModel(const Format& format,
                                           const std::filesystem::path& folder);

}  // namespace libreyolo::exporting

#endif  // EXPORT_CONVERTERS_H_
