#include "libreyolo/base/io/yaml_file.h"

#include <cstddef>
#include <vector>

#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"

namespace libreyolo {
namespace {

// Fails with InvalidArgument if `document`, with its aliases written out, is larger than 1 MiB plus
// four times its file. Takes time in proportion to that limit, even if an alias holds itself.
absl::Status CheckAliases(const YAML::Node& document, size_t file_bytes) {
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

}  // namespace

absl::StatusOr<YAML::Node> ParseYaml(const std::string& text) {
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(text);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() != 1)
      return Invalid(documents.empty() ? "it is empty."
                                       : "it holds several YAML documents. Keep one.");
    LY_RETURN_IF_ERROR(CheckAliases(documents[0], text.size()));
    return documents[0];
  } catch (const YAML::Exception& error) {
    return Invalid(
        "line ", error.mark.line + 1, " is not valid YAML: ", error.msg,
        ". Indent with spaces, and put text with colons or backslashes in single quotes.");
  }
}

}  // namespace libreyolo
