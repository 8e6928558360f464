// What the command prints. Results go to standard output, and everything else to standard error.
#ifndef TOOLS_CLI_CONSOLE_H_
#define TOOLS_CLI_CONSOLE_H_

#include <mutex>
#include <string_view>

#include "absl/status/status.h"
#include "libreyolo/options/errors.h"
#include "libreyolo/pipeline/results_json.h"

namespace libreyolo::cli {

// Control characters in text are written as \xNN, so pass one line at a time.
class Console {
 public:
  Console(bool json, bool quiet) : json_(json), quiet_(quiet) {}

  bool json() const { return json_; }
  bool quiet() const { return quiet_; }

  // A line of results, unless --json was given.
  void Say(std::string_view line);
  // An object on one line, with `schema_version`, if --json was given.
  void Print(const Json& object);
  // A line on standard error, unless --quiet was given.
  void Log(std::string_view line) const;

  // Prints one object in parts, so that a long list need not be held: the members of `head`, the
  // list `key`, and the members of `tail`. These too do nothing without --json.
  void BeginList(const Json& head, std::string_view key);
  void AddToList(const Json& item);
  void EndList(const Json& tail);

  // Ends the output of a subcommand. An object that was printed in parts takes the members of the
  // failure, so that standard output stays one document.
  void Finish(const Failure* failure);
  // The same from another thread. Whatever is printed afterwards waits for ever.
  void FinishForGood(const Failure& failure);

  // For a verdict, as opposed to a failure.
  int exit_code() const { return exit_code_; }
  void set_exit_code(int code) { exit_code_ = code; }

  // An error once standard output has refused a write.
  const absl::Status& status() const { return status_; }

 private:
  enum class Open { kNothing, kEmptyList, kList, kObject };

  void Write(std::string_view text);

  bool json_, quiet_;
  std::recursive_mutex mutex_;  // For standard output and `open_`.
  Open open_ = Open::kNothing;
  absl::Status status_;
  int exit_code_ = 0;
};

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_CONSOLE_H_
