// Text files as editors and shells save them.
#ifndef LIBREYOLO_BASE_TEXT_FILE_H_
#define LIBREYOLO_BASE_TEXT_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace libreyolo {

// Returns the text without its byte-order mark and with "\n" for "\r\n" and "\r". UTF-16 with a
// mark, which PowerShell writes, becomes UTF-8. Fails with InvalidArgument if it is not text,
// or is in any other encoding.
absl::StatusOr<std::string> DecodeText(std::string_view bytes);

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_TEXT_FILE_H_
