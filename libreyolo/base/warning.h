// Warnings: things the user should know that do not stop the job.
#ifndef LIBREYOLO_BASE_WARNING_H_
#define LIBREYOLO_BASE_WARNING_H_

#include <functional>
#include <string_view>

namespace libreyolo {

using WarningHandler = std::function<void(std::string_view message)>;

// Sends this process's warnings to `handler`, one at a time, and returns the previous handler.
// The default, which a null handler restores, prints to standard error. Thread-safe.
WarningHandler SetWarningHandler(WarningHandler handler);

void Warn(std::string_view message);

// For what may be true of thousands of files. Warns only the first time that `message` comes since
// the handler was set. `subject`, such as a file's name, may be empty.
void WarnOnce(std::string_view subject, std::string_view message);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_WARNING_H_
