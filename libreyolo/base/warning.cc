#include "libreyolo/base/warning.h"

#include <cstdio>
#include <mutex>
#include <utility>

#include "libreyolo/base/text.h"

namespace libreyolo {
namespace {

std::mutex handler_mutex;

WarningHandler& CurrentHandler() {
  static auto* const handler = new WarningHandler;
  return *handler;
}

}  // namespace

WarningHandler SetWarningHandler(WarningHandler handler) {
  const std::lock_guard lock(handler_mutex);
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

}  // namespace libreyolo
