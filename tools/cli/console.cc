#include "tools/cli/console.h"

#include <cmath>
#include <cstdio>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/text.h"
#include "nlohmann/json.hpp"

namespace libreyolo::cli {
namespace {

constexpr std::string_view kOpening = R"({"schema_version":1)";

// The members of `object`, each after a comma.
std::string Members(const Json& object) {
  if (object.empty()) return "";
  const std::string text = JsonLine(object);
  return "," + text.substr(1, text.size() - 2);
}

void WriteToStandardError(std::string_view line) { absl::FPrintF(stderr, "%s\n", Printable(line)); }

}  // namespace

void Console::Say(std::string_view line) {
  if (!json_) Write(Printable(line) + "\n");
}

void Console::Print(const Json& object) {
  if (json_) Write(absl::StrCat(kOpening, Members(object), "}\n"));
}

void Console::Log(std::string_view line) const {
  if (!quiet_) WriteToStandardError(line);
}

void Console::BeginList(const Json& head, std::string_view key) {
  const std::lock_guard lock(mutex_);
  if (!json_) return;
  Write(absl::StrCat(kOpening, Members(head), ",", JsonLine(key), ":["));
  open_ = Open::kEmptyList;
}

void Console::AddToList(const Json& item) {
  const std::lock_guard lock(mutex_);
  if (!json_) return;
  Write(absl::StrCat(open_ == Open::kList ? "," : "", JsonLine(item)));
  open_ = Open::kList;
}

void Console::EndList(const Json& tail) {
  const std::lock_guard lock(mutex_);
  if (open_ == Open::kNothing || open_ == Open::kObject) return;
  Write("]" + Members(tail));
  open_ = Open::kObject;
}

void Console::Finish(const Failure* failure) {
  const std::lock_guard lock(mutex_);
  Json members;
  if (failure != nullptr) {
    members = {{"error", failure->code},
               {"message", failure->message},
               {"suggestion", failure->suggestion.empty() ? Json() : Json(failure->suggestion)}};
  }
  EndList({});
  if (open_ == Open::kObject) {
    Write(Members(members) + "}\n");
  } else if (failure != nullptr) {
    Print(members);
  }
  open_ = Open::kNothing;
  if (failure != nullptr && (!json_ || !status_.ok())) {
    WriteToStandardError(absl::StrCat("Error [", failure->code, "]: ", failure->message));
    if (!failure->suggestion.empty()) WriteToStandardError("  Suggestion: " + failure->suggestion);
  }
}

void Console::FinishForGood(const Failure& failure) {
  mutex_.lock();
  Finish(&failure);
}

void Console::Write(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    status_.Update(FileError("standard output", "write it"));
  }
}

}  // namespace libreyolo::cli
