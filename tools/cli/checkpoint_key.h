// The key of the subcommands that read a checkpoint without running it.
#ifndef TOOLS_CLI_CHECKPOINT_KEY_H_
#define TOOLS_CLI_CHECKPOINT_KEY_H_

#include <utility>

#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/options/arguments.h"
#include "libreyolo/options/errors.h"

namespace libreyolo::cli {

inline const Option kCheckpointKey = {
    .key = "path", .help = "The checkpoint's path, taken literally.", .required = true};

inline absl::StatusOr<TorchFile> ReadGivenCheckpoint(const Arguments& arguments,
                                                     const ReadOptions& options) {
  absl::StatusOr<TorchFile> file = ReadTorchFile(arguments.Text("path"), options);
  const ErrorCode code = absl::IsNotFound(file.status()) ? kCheckpointNotFound : kModelLoadFailed;
  return WithCode(code, std::move(file));
}

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_CHECKPOINT_KEY_H_
