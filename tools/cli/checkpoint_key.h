// The key of the subcommands that read a checkpoint without running it.
#ifndef TOOLS_CLI_CHECKPOINT_KEY_H_
#define TOOLS_CLI_CHECKPOINT_KEY_H_

#include <utility>

#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/options/arguments.h"
#include "libreyolo/options/errors.h"

namespace libreyolo::cli {

inline const Options kCheckpointKeys = {
    {.key = "path", .help = "The checkpoint's path, taken literally. Required."},
    {.key = "model", .help = "The same as path."}};

inline const std::string& GivenCheckpoint(const Arguments& arguments) {
  return arguments.Text(arguments.Has("path") ? "path" : "model");
}

inline absl::StatusOr<TorchFile> ReadGivenCheckpoint(const Arguments& arguments,
                                                     const ReadOptions& options) {
  if (!arguments.Has("path") && !arguments.Has("model"))
    return Fail(kConfigRequiredKey, "The key 'path' is required.",
                "Add path=... with the checkpoint's path.");
  if (arguments.Has("path") && arguments.Has("model"))
    return Fail(kConfigConflict, "path and model both name the checkpoint.", "Leave one out.");
  absl::StatusOr<TorchFile> file = ReadTorchFile(GivenCheckpoint(arguments), options);
  const ErrorCode code = absl::IsNotFound(file.status()) ? kCheckpointNotFound : kModelLoadFailed;
  return WithCode(code, std::move(file));
}

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_CHECKPOINT_KEY_H_
