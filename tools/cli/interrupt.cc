#include "tools/cli/interrupt.h"

#include <semaphore.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "libreyolo/base/files.h"

namespace libreyolo::cli {
namespace {

enum class AtSignal { kSetFlag, kEnd, kEnding };

std::atomic<AtSignal> at_signal = AtSignal::kSetFlag;
std::atomic<bool> interrupted = false;
std::atomic<std::chrono::steady_clock::time_point> first_interrupt;
sem_t time_to_end;  // A handler may post a semaphore, and do little else.

// Wrappers such as `timeout` deliver one interrupt twice, so a quick repeat means nothing more.
void OnInterrupt(int signal) {
  const auto now = std::chrono::steady_clock::now();
  if (!interrupted) {
    first_interrupt = now;
    interrupted = true;
    AtSignal expected = AtSignal::kEnd;
    if (at_signal.compare_exchange_strong(expected, AtSignal::kEnding)) sem_post(&time_to_end);
  } else if (now - first_interrupt.load() >= std::chrono::seconds(1)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

void EndAtInterrupt(std::function<int()> report) {
  sem_init(&time_to_end, 0, 0);
  at_signal = AtSignal::kEnd;
  std::thread([report = std::move(report)] {
    while (sem_wait(&time_to_end) != 0) continue;
    TemporaryPath::RemoveAllBeforeExit();
    _exit(report());
  }).detach();
  std::signal(SIGINT, OnInterrupt);
  std::signal(SIGTERM, OnInterrupt);
  if (std::signal(SIGHUP, OnInterrupt) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // Under nohup.
}

const std::atomic<bool>& CatchInterrupts() {
  StopEndingAtInterrupt();
  std::signal(SIGPIPE, SIG_IGN);
  return interrupted;
}

void StopEndingAtInterrupt() {
  if (at_signal.exchange(AtSignal::kSetFlag) != AtSignal::kEnding) return;
  while (true) pause();
}

}  // namespace libreyolo::cli
