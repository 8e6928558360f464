// Reading the one document of a YAML file.
#ifndef LIBREYOLO_BASE_IO_YAML_FILE_H_
#define LIBREYOLO_BASE_IO_YAML_FILE_H_

#include <yaml-cpp/yaml.h>

#include <string>

#include "absl/status/statusor.h"

namespace libreyolo {

// Fails with InvalidArgument, and the line if there is one. A YAML alias stands for a whole node,
// so a small text can describe a huge document; that is refused too.
absl::StatusOr<YAML::Node> ParseYaml(const std::string& text);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_IO_YAML_FILE_H_
