#include "tools/cli/interrupt.h"

#include <chrono>
#include <csignal>

namespace libreyolo::cli {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<std::chrono::steady_clock::time_point> first_interrupt;

// Wrappers such as `timeout` deliver one interrupt twice, so a quick repeat means nothing more.
void OnInterrupt(int signal) {
  const auto now = std::chrono::steady_clock::now();
  if (!interrupted) {
    first_interrupt = now;
    interrupted = true;
  } else if (now - first_interrupt.load() >= std::chrono::seconds(1)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

const std::atomic<bool>& CatchInterrupts() {
  std::signal(SIGINT, OnInterrupt);
  std::signal(SIGTERM, OnInterrupt);
  std::signal(SIGPIPE, SIG_IGN);
  return interrupted;
}

}  // namespace libreyolo::cli
