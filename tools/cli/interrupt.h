// Lets a long job end in good order at Ctrl-C.
#ifndef TOOLS_CLI_INTERRUPT_H_
#define TOOLS_CLI_INTERRUPT_H_

#include <atomic>

namespace libreyolo::cli {

// From now on, SIGINT and SIGTERM set the flag that is returned, and a closed pipe is a write
// error. Another signal, a second or more after the first, ends the process at once.
const std::atomic<bool>& CatchInterrupts();

}  // namespace libreyolo::cli

#endif  // TOOLS_CLI_INTERRUPT_H_
