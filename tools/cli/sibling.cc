#include "tools/cli/sibling.h"

#include <unistd.h>

#include <filesystem>

#include "libreyolo/backends/backend.h"
#include "libreyolo/base/files.h"
#include "libreyolo/options/errors.h"

namespace libreyolo::cli {
namespace {

char** command_line = nullptr;

}  // namespace

void RememberStart(char** argv) { command_line = argv; }

absl::Status RequireTorch() {
  if (FindBackend("torch").ok()) return absl::OkStatus();
  std::error_code reported_by_exec;
  const std::filesystem::path sibling =
      std::filesystem::read_symlink("/proc/self/exe", reported_by_exec)
          .replace_filename("libreyolo-torch");
  execv(sibling.c_str(), command_line);
  const absl::Status not_beside = FileError(sibling, "start it");
  execvp("libreyolo-torch", command_line);  // A wheel's command has none beside it.
  return Fail(kDeviceNotAvailable, not_beside.message(),
              "This needs LibTorch: unpack libreyolo-torch.tar.gz over the archive and put its bin "
              "folder on PATH, or in a checkout run ./bazelw build //tools:libreyolo-torch.");
}

}  // namespace libreyolo::cli
