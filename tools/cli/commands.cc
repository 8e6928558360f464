#include "tools/cli/commands.h"

#include <string>
#include <vector>

#include "libreyolo/video/reader.h"
#include "tools/cli/sibling.h"

namespace libreyolo::cli {

int Main(int argc, char** argv) {
  RememberStart(argv);
  EnableVideoCodecsForImages();
  // In the order of --help.
  const Command commands[] = {
      PredictCommand(),  TrackCommand(),    ServeCommand(),    ValCommand(),
      TrainCommand(),    DoctorCommand(),   QuantizeCommand(), DequantizeCommand(),
      ExportCommand(),   FormatsCommand(),  BenchCommand(),    RunNetworkCommand(),
      InfoCommand(),     MetadataCommand(), ConvertCommand(),  ModelsCommand(),
      DownloadCommand(), KernelsCommand(),  ChecksCommand(),   VersionCommand(),
  };
  return RunCommand(commands, std::vector<std::string>(argv + 1, argv + argc));
}

}  // namespace libreyolo::cli
