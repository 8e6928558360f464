#include <string>
#include <vector>

#include "tools/cli/commands.h"

int main(int argc, char** argv) {
  namespace cli = libreyolo::cli;
  // In the order of --help.
  const cli::Command commands[] = {
      cli::KernelsCommand(),
      cli::MetadataCommand(),
      cli::ConvertCommand(),
      cli::ModelsCommand(),
      cli::DownloadCommand(),
      cli::PredictCommand(),
      cli::TrackCommand(),
      cli::InfoCommand(),
      cli::VersionCommand(),
  };
  return cli::RunCommand(commands, std::vector<std::string>(argv + 1, argv + argc));
}
