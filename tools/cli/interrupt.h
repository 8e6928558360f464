// What Ctrl-C, SIGTERM and SIGHUP do. Another signal, a second or more after the first, always ends
// the process at once.
#ifndef TOOLS_CLI_INTERRUPT_H_
#define TOOLS_CLI_INTERRUPT_H_

#include <atomic>
#include <functional>

namespace libreyolo::cli {

// From now on, a signal removes unfinished files, calls `report` on a thread of its own, and ends
// the process with the exit code that it returns.
void EndAtInterrupt(std::function<int()> report);

// For a job that can end in good order. From now on, a signal only sets the flag that is returned,
// and a closed pipe is a write error.
const std::atomic<bool>& CatchInterrupts();

// Undoes EndAtInterrupt. Never returns if a signal has begun to end the process.
void StopEndingAtInterrupt();

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_INTERRUPT_H_
