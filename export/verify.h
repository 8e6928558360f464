// Checking that an export gives its model's results.
#ifndef EXPORT_VERIFY_H_
#define EXPORT_VERIFY_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "libreyolo/export.h"
#include "libreyolo/runtime/loaded_model.h"

namespace libreyolo::exporting {

// Predicts on the sample photo with both, and compares every field of the task's results.
// `precision` is "fp32", "fp16" or "int8". Fails with Internal if they differ by more than it
// allows.
absl::StatusOr<Exported::Difference> VerifyExport(const LoadedModel& source,
                                                  const LoadedModel& exported,
                                                  std::string_view precision);

}  // namespace libreyolo::exporting

#endif  // EXPORT_VERIFY_H_
