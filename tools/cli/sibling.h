// `libreyolo` links no LibTorch, so that it starts quickly. Its sibling `libreyolo-torch` does.
#ifndef LIBREYOLO_TOOLS_CLI_SIBLING_H_
#define LIBREYOLO_TOOLS_CLI_SIBLING_H_

#include "absl/status/status.h"

namespace libreyolo::cli {

// Returns OK in libreyolo-torch. Otherwise replaces this process by that one, with the same command
// line, and returns only if it cannot. Call it before any output or input.
absl::Status RequireTorch();

// Call it first, with main's argv.
void RememberStart(char** argv);

}  // namespace libreyolo::cli

#endif  // LIBREYOLO_TOOLS_CLI_SIBLING_H_
