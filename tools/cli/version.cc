#include "libreyolo/base/version.h"

#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"

namespace libreyolo::cli {
namespace {

absl::Status RunVersion(const Arguments&, Console& console) {
  console.Say(absl::StrCat("libreyolo ", kVersion));
  // The last three are there for scripts that were written for Python's command.
  console.Print(
      {{"version", kVersion}, {"python", nullptr}, {"torch", nullptr}, {"cuda", nullptr}});
  return absl::OkStatus();
}

}  // namespace

Command VersionCommand() {
  return {
      .name = "version", .summary = "Print the version.", .example = "--json", .run = RunVersion};
}

}  // namespace libreyolo::cli
