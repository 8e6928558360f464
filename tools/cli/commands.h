// The subcommands, each defined in the file of its name.
#ifndef TOOLS_CLI_COMMANDS_H_
#define TOOLS_CLI_COMMANDS_H_

#include "tools/cli/command.h"

namespace libreyolo::cli {

// The whole program.
int Main(int argc, char** argv);

Command BenchCommand();
Command RunNetworkCommand();
Command KernelsCommand();
Command MetadataCommand();
Command ConvertCommand();
Command ModelsCommand();
Command DoctorCommand();
Command DownloadCommand();
Command ExportCommand();
Command FormatsCommand();
Command InfoCommand();
Command PredictCommand();
Command QuantizeCommand();
Command DequantizeCommand();
Command ServeCommand();
Command TrackCommand();
Command TrainCommand();
Command ChecksCommand();
Command ValCommand();
Command VersionCommand();

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_COMMANDS_H_
