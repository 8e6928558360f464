// Validating the tasks that find no boxes. Private to Validate.
#ifndef LIBREYOLO_EVAL_VALIDATE_TASK_H_
#define LIBREYOLO_EVAL_VALIDATE_TASK_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "libreyolo/validate.h"

namespace libreyolo {

absl::StatusOr<Validation> ValidateTask(const Model& model, const std::filesystem::path& data,
                                        const ValidateOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_EVAL_VALIDATE_TASK_H_
