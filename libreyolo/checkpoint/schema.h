// The rules of checkpoint schema v1.0, applied to the plain value of a file.
#ifndef LIBREYOLO_CHECKPOINT_SCHEMA_H_
#define LIBREYOLO_CHECKPOINT_SCHEMA_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

inline constexpr std::string_view kSchemaVersion = "1.0";

inline constexpr std::string_view kRequiredKeys[] = {
    "model", "schema_version", "libreyolo_version", "model_family", "size", "task", "nc",
    "names", "imgsz"};

// Lists every error: first the missing keys, then the bad values. The keys that a task adds are
// not checked.
std::vector<std::string> SchemaErrors(const PyValue& checkpoint);
// Fails with those errors, joined by "; ".
absl::Status CheckSchema(const PyValue& checkpoint);

// Empty unless `value` is an integer above zero. Booleans and floats are not integers.
std::optional<int64_t> PositiveInt(const PyValue& value);

// Returns `count` class names from a list, or from a dictionary whose keys are integers or text
// such as "3". A gap becomes "class_<i>", with a warning.
absl::StatusOr<std::vector<std::string>> ParseClassNames(const PyValue& names, int64_t count);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_SCHEMA_H_
