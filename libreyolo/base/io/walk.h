// Finding files by folder or by wildcard. Hidden entries are left out. A link to a folder is
// followed, unless it leads back up or to a folder that is visited anyway.
#ifndef LIBREYOLO_BASE_IO_WALK_H_
#define LIBREYOLO_BASE_IO_WALK_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace libreyolo {

enum class Entry { kFile, kFolder, kUnreadableFolder };

// Visits everything below `folder`, depth first and by name. The empty path is the current folder.
void Walk(const std::string& folder, absl::FunctionRef<void(const std::string&, Entry)> visit);

// The paths that match a shell's pattern, where `**/` stands for any number of folders.
std::vector<std::string> Glob(const std::string& pattern);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_IO_WALK_H_
