// The frame that the subcommands stand in. Each is a file here, and a line in commands.cc.
#ifndef TOOLS_CLI_COMMAND_H_
#define TOOLS_CLI_COMMAND_H_

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "libreyolo/options/arguments.h"
#include "tools/cli/console.h"

namespace libreyolo::cli {

using Type = Option::Type;

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view example;   // What follows `libreyolo <name>`.
  std::string_view operands;  // Such as "NAME...", if it takes words without a key.
  Options options;            // Apart from --json, --quiet and --help, which all take.
  absl::Status (*run)(const Arguments& arguments, Console& console) = nullptr;
};

// A key of Python LibreYOLO's that is accepted, but has no effect here.
Option Ignored(Option option);

// These choose the keys that --help lists. The others are still accepted, as scripts pass them.
Options Unlisting(std::initializer_list<std::string_view> keys, Options options);
Options ListingOnly(std::initializer_list<std::string_view> keys, Options options);

// Runs the subcommand that `words` name, reports its error, and returns the exit code.
int RunCommand(std::span<const Command> commands, std::span<const std::string> words);

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_COMMAND_H_
