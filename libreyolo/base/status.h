// Passing absl::Status up the stack.
#ifndef LIBREYOLO_BASE_STATUS_H_
#define LIBREYOLO_BASE_STATUS_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define LY_RETURN_IF_ERROR(expression)                                              \
  do {                                                                              \
    if (::absl::Status ly_status = (expression); !ly_status.ok()) return ly_status; \
  } while (false)

// LY_ASSIGN_OR_RETURN(const Image image, ReadImage(path));
#define LY_ASSIGN_OR_RETURN(target, expression) \
  LY_ASSIGN_OR_RETURN_AS(LY_JOIN(ly_result_, __COUNTER__), target, expression)

#define LY_ASSIGN_OR_RETURN_AS(result, target, expression) \
  auto result = (expression);                              \
  if (!result.ok()) return std::move(result).status();     \
  target = *std::move(result)
#define LY_JOIN(a, b) LY_JOIN_EXPANDED(a, b)
#define LY_JOIN_EXPANDED(a, b) a##b

namespace libreyolo {

// The same error, with its code and payloads, in other words. Requires an error.
absl::Status WithMessage(const absl::Status& status, std::string_view message);

// Marks an error as being about one option, such as "imgsz", so that no caller has to read the
// message to learn that. BlamedOption returns an empty string for an error without the mark.
absl::Status BlameOption(std::string_view option, absl::Status status);
std::string BlamedOption(const absl::Status& status);

// Puts "<subject>: " before the message of an error, usually to name a file. OK stays OK.
absl::Status About(std::string_view subject, const absl::Status& status);

template <class T>
absl::StatusOr<T> About(std::string_view subject, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return About(subject, result.status());
}

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_STATUS_H_
