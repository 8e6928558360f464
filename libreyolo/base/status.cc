#include "libreyolo/base/status.h"

#include "absl/strings/str_cat.h"

namespace libreyolo {

absl::Status About(std::string_view subject, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(), absl::StrCat(subject, ": ", status.message()));
}

}  // namespace libreyolo
