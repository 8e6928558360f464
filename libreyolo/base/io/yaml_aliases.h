// A YAML alias stands for a whole node, so a small file can describe a huge document.
#ifndef LIBREYOLO_BASE_IO_YAML_ALIASES_H_
#define LIBREYOLO_BASE_IO_YAML_ALIASES_H_

#include <yaml-cpp/yaml.h>

#include <cstddef>
#include <vector>

#include "absl/status/status.h"

namespace libreyolo {

// Fails with InvalidArgument if `document`, with its aliases written out, is larger than 1 MiB plus
// four times its file. Takes time in proportion to that limit, even if an alias holds itself.
inline absl::Status CheckAliases(const YAML::Node& document, size_t file_bytes) {
  const size_t limit = (1 << 20) + 4 * file_bytes;
  size_t size = 0;
  std::vector<YAML::Node> pending = {document};
  const auto add = [&](const YAML::Node& node) {
    size += 2 + (node.IsScalar() ? node.Scalar().size() : 0);
    if (node.IsMap() || node.IsSequence()) pending.push_back(node);
  };
  while (!pending.empty() && size <= limit) {
    const YAML::Node node = pending.back();
    pending.pop_back();
    for (const auto& entry : node) {
      if (node.IsMap()) {
        add(entry.first);
        add(entry.second);
      } else {
        add(entry);
      }
    }
  }
  if (size <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "its aliases repeat too much; the limit is 1 MiB plus four times the file. Write them out.");
}

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_IO_YAML_ALIASES_H_
