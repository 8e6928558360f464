#include "tools/cli/command.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <new>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/progress/progress_bar.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "nlohmann/json.hpp"
#include "tools/cli/interrupt.h"

namespace libreyolo::cli {
namespace {

Options AllOptions(const Command& command) {
  return Joined({command.options,
                 {{"json", Type::kFlag, "", "Print the result, or the error, as one line of JSON."},
                  {"quiet", Type::kFlag, "", "Print no progress and no warnings."}}});
}

void ShowCommands(std::span<const Command> commands) {
  absl::PrintF("Usage: libreyolo COMMAND [key=value | --key value]...\n\nCommands:\n");
  for (const Command& command : commands)
    absl::PrintF("  %-12s%s\n", command.name, command.summary);
  absl::PrintF(
      "\n`libreyolo COMMAND --help` lists the keys of a command, and --help-json gives them as "
      "JSON.\n");
}

void ShowHelp(const Command& command) {
  absl::PrintF("Usage: libreyolo %s %s%s[key=value | --key value]...\n\n%s\n\n", command.name,
               command.operands, command.operands.empty() ? "" : " ", command.summary);
  for (const Option& option : AllOptions(command)) {
    if (!option.listed) continue;
    const bool plain_flag = option.type == Type::kFlag && option.default_value.empty();
    const std::string usage = plain_flag ? absl::StrCat("--", option.key)
                                         : absl::StrCat(option.key, "=", option.default_value);
    absl::PrintF("  %-25s  %s%s\n", usage, option.help, option.required ? " Required." : "");
  }
  absl::PrintF("\nExample:\n  libreyolo %s %s\n", command.name, command.example);
}

// The help for programs, in the form that Python LibreYOLO gives it.
void ShowHelpAsJson(const Command& command) {
  constexpr const char* kTypeNames[] = {"text", "boolean", "integer", "float"};
  Json parameters = Json::array();
  std::set<std::string> flags;
  for (const Option& option : AllOptions(command)) {
    if (!option.listed) continue;
    Json parameter = {{"name", option.key}, {"type", kTypeNames[static_cast<int>(option.type)]}};
    if (option.type == Type::kFlag) {
      parameter["default"] = option.default_value == "true";
      flags.insert("--" + absl::StrReplaceAll(option.key, {{"_", "-"}}));
    } else if (!option.default_value.empty()) {
      parameter["default"] = option.type == Type::kText ? Json(option.default_value)
                                                        : Json::parse(option.default_value);
    }
    if (option.required) parameter["required"] = true;
    parameter["help"] = option.help;
    parameters.push_back(parameter);
  }
  const Json help = {{"schema_version", 1},
                     {"command", command.name},
                     {"parameters", parameters},
                     {"flags", flags}};
  absl::PrintF("%s\n", help.dump());
}

// `bazel run` starts a program in a folder of its own, and says here where the user was.
absl::Status ReturnToCallersFolder() {
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  return folder == nullptr || chdir(folder) == 0 ? absl::OkStatus() : FileError(folder, "enter it");
}

// The next file to be opened would take the number of a closed standard stream, and get its text.
void FillClosedStandardStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

absl::Status Dispatch(std::span<const Command> commands, std::span<const std::string> typed,
                      Console& console) {
  std::vector<std::string> words(typed.begin(), typed.end());
  const bool wants_help =
      std::erase_if(words,
                    [](const std::string& word) { return word == "--help" || word == "-h"; }) > 0 ||
      (!words.empty() && words[0] == "help");
  if (!words.empty() && (words[0] == "detect" || words[0] == "help")) words.erase(words.begin());
  if (words.empty()) {
    ShowCommands(commands);
    return absl::OkStatus();
  }
  if (words[0] == "--version") words[0] = "version";

  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (command == commands.end()) {
    std::vector<std::string> names;
    for (const Command& known : commands) names.emplace_back(known.name);
    return Fail(kConfigUnknownKey, absl::StrCat("Unknown command '", words[0], "'."),
                DidYouMean(words[0], names, "The command comes first; --help lists them."));
  }
  if (std::ranges::count(words, "--help-json") > 0) {
    ShowHelpAsJson(*command);
    return absl::OkStatus();
  }
  if (wants_help) {
    ShowHelp(*command);
    return absl::OkStatus();
  }
  LY_ASSIGN_OR_RETURN(const Arguments arguments,
                      Arguments::Parse(std::span(words).subspan(1), AllOptions(*command),
                                       !command->operands.empty()));
  LY_RETURN_IF_ERROR(ReturnToCallersFolder());
  try {
    return command->run(arguments, console);
  } catch (const std::bad_alloc&) {
    return Fail(kIoError, "There is not enough memory.", "Use a smaller imgsz, batch or model.");
  } catch (const std::exception& error) {
    return Fail(kIoError, error.what());
  }
}

}  // namespace

Option Ignored(Option option) {
  option.listed = false;
  return option;
}

Options Unlisting(std::initializer_list<std::string_view> keys, Options options) {
  for (Option& option : options) option.listed &= std::ranges::count(keys, option.key) == 0;
  return options;
}

Options ListingOnly(std::initializer_list<std::string_view> keys, Options options) {
  for (Option& option : options) option.listed &= std::ranges::count(keys, option.key) > 0;
  return options;
}

int RunCommand(std::span<const Command> commands, std::span<const std::string> words) {
  FillClosedStandardStreams();
  Console console(MentionsFlag(words, "json"), MentionsFlag(words, "quiet"));
  ProgressBar::WriteLinesToLogs();
  if (console.quiet()) SetWarningHandler([](std::string_view) {});
  EndAtInterrupt([&] {
    const Failure failure =
        FailureOf(Fail(kInterrupted, "Interrupted. No half-written file has its final name."));
    console.FinishForGood(failure);
    return failure.exit_code;
  });
  absl::Status status = Dispatch(commands, words, console);
  StopEndingAtInterrupt();
  if (status.ok()) {
    console.Finish(nullptr);
    status = console.status();
  }
  if (status.ok()) return console.exit_code();
  const Failure failure = FailureOf(status);
  console.Finish(&failure);
  return failure.exit_code;
}

}  // namespace libreyolo::cli
