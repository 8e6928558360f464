#include "libreyolo/base/warning.h"

#include <cstdio>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "libreyolo/base/text.h"

namespace libreyolo {
namespace {

std::mutex handler_mutex;

WarningHandler& CurrentHandler() {
  static auto* const handler = new WarningHandler;
  return *handler;
}

std::set<std::string, std::less<>>& GivenOnce() {
  static auto* const messages = new std::set<std::string, std::less<>>;
  return *messages;
}

}  // namespace

WarningHandler SetWarningHandler(WarningHandler handler) {
  const std::lock_guard lock(handler_mutex);
  GivenOnce().clear();
  return std::exchange(CurrentHandler(), std::move(handler));
}

void Warn(std::string_view message) {
  const std::lock_guard lock(handler_mutex);
  if (CurrentHandler()) {
    CurrentHandler()(message);
  } else {
    std::fprintf(stderr, "Warning: %s\n", Printable(message).c_str());
  }
}

void WarnOnce(std::string_view subject, std::string_view message) {
  {
    const std::lock_guard lock(handler_mutex);
    if (GivenOnce().contains(message)) return;
    GivenOnce().emplace(message);
  }
  if (subject.empty()) return Warn(message);
  Warn(std::string(subject) + ": " + std::string(message) + " Further such files are not named.");
}

}  // namespace libreyolo
