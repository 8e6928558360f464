// The commonest error.
#ifndef LIBREYOLO_BASE_INVALID_H_
#define LIBREYOLO_BASE_INVALID_H_

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace libreyolo {

template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_INVALID_H_
